"""What the inside of a container is like, whichever back end made it."""

from contextlib import suppress
from pathlib import Path

from containers import authorities, toolkit
from containers.protocol import (
    AGENT_ID,
    HOME,
    PROCESS_LIMIT,
    WORKSPACE,
    Backend,
    CommandFailed,
    ContainerSpec,
    Exec,
)
from containers.route import CONNECTIONS, GATEWAY_FOLDER, GATEWAY_PORT, GATEWAY_URL, SOCKET_NAME
from containers.toolkit import GLIBC, KIT
from policies.errors import Unavailable

NOBODY = 65534
HOST_AUTHORITIES = "/opt/cardcrew/host-authorities.pem"
AUTHORITIES = "/opt/cardcrew/authorities.pem"
TO_SOCKET = f"UNIX-CONNECT:{GATEWAY_FOLDER}/{SOCKET_NAME}"
ADVICE = f"Set container.image to an image for this CPU with glibc {GLIBC} or newer, as Debian has."

_AUTHORITY_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_PROXIES = {"http_proxy": GATEWAY_URL, "https_proxy": GATEWAY_URL}
_PROXIES["no_proxy"] = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"

# The forwarder is not the agent's to kill, and the container outlives it in any case.
_INIT = f"""
mkdir -p {HOME} {WORKSPACE} /tmp; chown {AGENT_ID}:{AGENT_ID} {HOME} {WORKSPACE}; chmod 1777 /tmp
add() {{ grep -qs "^[^:]*:[^:]*:{AGENT_ID}:" "$1" || echo "$2" >>"$1"; }}
add /etc/passwd "agent:x:{AGENT_ID}:{AGENT_ID}::{HOME}:$(PATH=$IMAGE_PATH command -v bash)"
add /etc/group agent:x:{AGENT_ID}:
cat {HOST_AUTHORITIES} /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \\
  >{AUTHORITIES} 2>/dev/null
[ ! -d /etc/apt/apt.conf.d ] ||
  echo 'Acquire::https::CaInfo "{AUTHORITIES}";' >/etc/apt/apt.conf.d/00cardcrew
while :; do "$@" 2>/dev/null; sleep 1; done &
exec sleep infinity
"""
AWAIT_GATEWAY = f"""
for ((try = 0; try < 3000; try++)); do
  grep -q ':{GATEWAY_PORT:04X} 00000000:0000 0A' /proc/net/tcp && break
  sleep 0.005
done
((try < 3000)) || {{ echo "The way to the gateway did not open." >&2; exit 1; }}
"""
_COUNTED = 'cd /sys/fs/cgroup && cat "$2" "$3" 2>/dev/null | grep "^$1 [1-9]"'
OOM_KILLS = ("oom_kill", "memory.events", "memory/memory.oom_control")
_REFUSED_FORKS = ("max", "pids.events", "pids/pids.events")


def sh(script: str, *args: str) -> list[str]:
    """A script of ours. It uses the toolkit's programs, which behave alike in every image."""
    paths = f"IMAGE_PATH=$PATH:{KIT}/bin PATH={KIT}/bin:$PATH"
    return [f"{KIT}/bin/sh", "-c", f"{paths}; {script}", "sh", *args]


async def shown(spec: ContainerSpec) -> dict[str, Path]:
    """All that a container needs of the host's files, other than its gateway."""
    return {KIT: await toolkit.installed(), HOST_AUTHORITIES: authorities.bundle(), **spec.tools}


def environment(command: Exec) -> dict[str, str]:
    return {
        "HOME": "/root" if command.root else HOME,
        **_PROXIES,
        **{name.upper(): value for name, value in _PROXIES.items()},
        **dict.fromkeys(_AUTHORITY_VARIABLES, AUTHORITIES),
        **command.env,
    }


def forwarder(to: str = TO_SOCKET) -> list[str]:
    options = f"bind=127.0.0.1,reuseaddr,nodelay,fork,max-children={CONNECTIONS},backlog=1024"
    return [f"{KIT}/bin/socat", "-t30", "-b65536", f"TCP4-LISTEN:{GATEWAY_PORT},{options}", to]


def init(to: str = TO_SOCKET) -> list[str]:
    """A container's first command, for root. The image's own is never run."""
    return sh(_INIT, *_as_user(NOBODY), *forwarder(to))


def argv(command: Exec) -> list[str]:
    """For a back end to start as root, who alone can give up every capability for good."""
    return [*([] if command.root else _as_user(AGENT_ID)), *command.argv]


async def await_start(backend: Backend, name: str) -> None:
    async for _ in backend.execute(name, Exec(sh(AWAIT_GATEWAY))):
        pass


def unusable(image: str, said: str) -> Unavailable:
    """The kernel says that a program does not exist when the loader that it names does not."""
    if "no such file" in said.lower():
        return Unavailable(f"The image {image} has no glibc; Alpine, for one, has musl. {ADVICE}")
    return Unavailable(f"A container of {image} does not start: {said.strip()[-500:]} {ADVICE}")


async def has_counted(backend: Backend, name: str, counter: tuple[str, str, str]) -> bool:
    """Whether one of its cgroup's counters is above zero, in either version of cgroups."""
    with suppress(CommandFailed):
        return bool([out async for out in backend.execute(name, Exec(sh(_COUNTED, *counter)))])
    return False


async def ran_out_of_processes(backend: Backend, name: str, running: int) -> bool:
    # In a container that is still full, no command can start to ask.
    return running > 0.95 * PROCESS_LIMIT or await has_counted(backend, name, _REFUSED_FORKS)


def _as_user(id: int) -> list[str]:
    user = ["--groups=", f"--gid={id}", f"--uid={id}"]
    drop = ["--quiet", "--drop=all", "--inh=", "--no-new-privs", *user]
    return [f"{KIT}/sbin/capsh", *drop, f"--shell={KIT}/bin/env", "--"]

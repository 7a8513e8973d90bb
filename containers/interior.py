"""What the inside of a container is like, whichever back end made it."""

import asyncio
import re
from pathlib import Path

from containers import authorities, toolkit
from containers.protocol import (
    AGENT_ID,
    HOME,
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
SET_USER = 'USER=$(id -un); export USER LOGNAME="$USER"'
ADVICE = f"Set container.image to an image for this CPU with glibc {GLIBC} or newer, as Debian has."

_AUTHORITY_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_PROXIES = {"http_proxy": GATEWAY_URL, "https_proxy": GATEWAY_URL}
_PROXIES["no_proxy"] = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"
# These do not follow the usual variables unless they are told.
_STUBBORN = {
    "NODE_USE_ENV_PROXY": "1",
    "YARN_HTTP_PROXY": GATEWAY_URL,
    "YARN_HTTPS_PROXY": GATEWAY_URL,
    "JAVA_TOOL_OPTIONS": " ".join(
        [f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={GATEWAY_PORT}" for s in ("http", "https")]
        + ["-Daether.connector.http.useSystemProperties=true"]
    ),
}

# The kernel ends a memory hog, but not a fork bomb, which leaves no room even for our commands.
# So this watches for one, without forking, and then kills every other process.
_INIT = f"""
mkdir -p {HOME} {WORKSPACE} /tmp; chown {AGENT_ID}:{AGENT_ID} {HOME} {WORKSPACE}; chmod 1777 /tmp
add() {{ grep -qs "^[^:]*:[^:]*:{AGENT_ID}:" "$1" || echo "$2" >>"$1"; }}
add /etc/passwd "agent:x:{AGENT_ID}:{AGENT_ID}::{HOME}:$(PATH=$IMAGE_PATH command -v bash)"
add /etc/group agent:x:{AGENT_ID}:
cat {HOST_AUTHORITIES} /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \\
  >{AUTHORITIES} 2>/dev/null
[ ! -d /etc/apt/apt.conf.d ] ||
  echo 'Acquire::https::CaInfo "{AUTHORITIES}";' >/etc/apt/apt.conf.d/00cardcrew
cd /sys/fs/cgroup/pids 2>/dev/null || cd /sys/fs/cgroup
is_full() {{
  read -r _ refused <pids.events && read -r now <pids.current && read -r most <pids.max &&
    ((refused > 0 && now * 10 > most * 9))
}} 2>/dev/null
exec 3<> <(:)
while :; do
  while :; do "$@" 2>/dev/null 3<&-; sleep 1; done &
  until is_full; do read -rt 0.5 -u 3; done
  kill -9 -1; wait
done
"""
AWAIT_GATEWAY = f"""
for ((try = 0; try < 3000; try++)); do
  grep -q ':{GATEWAY_PORT:04X} 00000000:0000 0A' /proc/net/tcp && break
  sleep 0.005
done
((try < 3000)) || {{ echo "The way to the gateway did not open." >&2; exit 1; }}
"""
_COUNTED = 'cd /sys/fs/cgroup && grep -s "^$1 [1-9]" "$2" "$3"; true'
_TRIES = 12
OOM_KILLS = ("oom_kill", "memory.events", "memory/memory.oom_control")
REFUSED_FORKS = ("max", "pids.events", "pids/pids.events")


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
        **_STUBBORN,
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
    if re.search(r"exec.* no such file|no such file.* exec", said, re.IGNORECASE):
        return Unavailable(f"The image {image} has no glibc; Alpine, for one, has musl. {ADVICE}")
    advice = f" {ADVICE}" if re.search("GLIBC|shared libraries|symbol", said) else ""
    return Unavailable(f"A container of {image} does not start: {said.strip()[-500:]}{advice}")


async def has_counted(backend: Backend, name: str, counter: tuple[str, str, str]) -> bool:
    """Whether one of its cgroup's counters is above zero, in either version of cgroups."""
    for _ in range(_TRIES):
        try:
            return bool([out async for out in backend.execute(name, Exec(sh(_COUNTED, *counter)))])
        except CommandFailed:  # It may be full for a moment longer.
            await asyncio.sleep(0.25)
    return False


def _as_user(id: int) -> list[str]:
    user = ["--groups=", f"--gid={id}", f"--uid={id}"]
    drop = ["--quiet", "--drop=all", "--inh=", "--no-new-privs", *user]
    return [f"{KIT}/sbin/capsh", *drop, f"--shell={KIT}/bin/env", "--"]

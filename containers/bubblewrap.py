"""Sandboxes made of the host's own /usr. They need no daemon, and cannot cap CPU or memory."""

import asyncio
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from containers import interior, toolkit
from containers.interior import NOBODY
from containers.protocol import (
    HOME,
    WORKSPACE,
    Ability,
    BaseImage,
    CommandFailed,
    ContainerSpec,
    Exec,
)
from containers.route import GATEWAY_FOLDER
from containers.streams import chunks, feed
from policies.errors import Missing, Refused, Unavailable

PROCESS_LIMIT = 1024
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_ETC = ("alternatives", "ld.so.cache", "localtime", "ssl/certs")
_FOLDERS = {"home": HOME, "workspace": WORKSPACE, "tmp": "/tmp"}
_NO_IMAGES = 'bubblewrap has no images and no root. Set container.backend to "docker" or "lxd".'
# Each sandbox has a localhost of its own, and so needs a forwarder of its own.
_WITH_GATEWAY = f"""
({shlex.join(interior.forwarder())} </dev/null >/dev/null 2>&1 &)
{interior.AWAIT_GATEWAY}
PATH=${{PATH#*:}} exec "$@"
"""


class Bubblewrap:
    """A container is a folder. Each command gets a new sandbox around the same files."""

    abilities: frozenset[Ability] = frozenset()
    advice = "Check that this host allows unprivileged user namespaces."

    def __init__(self, root: Path, hidden: Sequence[Path] = (), program: str = "bwrap") -> None:
        self._root, self._hidden, self._program = root, hidden, program
        self._children: list[subprocess.Popen[bytes]] = []

    async def check(self) -> None:
        if shutil.which(self._program) is None:
            raise Missing("bwrap is not on PATH. Install bubblewrap.")
        await toolkit.installed()

    async def ensure(self, name: str, spec: ContainerSpec) -> None:
        if spec.image:
            raise Refused(_NO_IMAGES)
        shown = await interior.shown(spec)
        shown[interior.AUTHORITIES] = shown[interior.HOST_AUTHORITIES]
        if spec.gateway:
            shown[GATEWAY_FOLDER] = spec.gateway
        folder = self._root / name
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for each in _FOLDERS:
            (folder / each).mkdir(parents=True, exist_ok=True)
            if os.geteuid() == 0:
                os.chown(folder / each, NOBODY, NOBODY)
        id = NOBODY if os.geteuid() == 0 else 1000
        (folder / "passwd").write_text(f"agent:x:{id}:{id}::{HOME}:/bin/bash\n")
        (folder / "hosts").write_text("127.0.0.1 localhost sandbox\n::1 localhost\n")
        (folder / "tools").write_text(json.dumps({k: str(v) for k, v in shown.items()}))
        for each in ("passwd", "hosts"):
            (folder / each).chmod(0o644)

    async def execute(
        self, name: str, command: Exec, stdin: AsyncIterable[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        with tempfile.TemporaryFile() as stderr:
            process = await asyncio.create_subprocess_exec(
                *self._command(name, command, "--die-with-parent"),
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=interior.environment(command),
                start_new_session=True,
            )
            assert process.stdout
            feeding = process.stdin and stdin and asyncio.create_task(feed(process.stdin, stdin))
            try:
                async for chunk in chunks(process.stdout):
                    yield chunk
                await process.wait()
            finally:
                if feeding:
                    feeding.cancel()
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        process.kill()
                    await process.communicate()
            if process.returncode:
                stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - 4000))
                raise CommandFailed(process.returncode, stderr.read())

    async def detach(self, name: str, command: Exec) -> None:
        # bwrap itself records the sandbox's first process, so no crash of ours can lose it.
        with (self._root / name / "detached").open("ab") as record:
            argv = self._command(name, command, "--info-fd", str(record.fileno()))
            quiet = subprocess.DEVNULL
            child = subprocess.Popen(
                argv,
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
                env=interior.environment(command),
                pass_fds=[record.fileno()],
                start_new_session=True,
            )
        self._children.append(child)

    async def halt(self, name: str) -> None:
        # Killing the outer bwrap would leave the sandbox running. Its first process ends it all.
        for process in self._first_processes(name):
            with suppress(psutil.NoSuchProcess):
                process.kill()
                while process.status() != psutil.STATUS_ZOMBIE:
                    await asyncio.sleep(0.005)
        self._children = [child for child in self._children if child.poll() is None]

    async def ran_out_of_memory(self, name: str) -> bool:
        return False

    async def ran_out_of_processes(self, name: str) -> bool:
        return False

    async def remove(self, name: str) -> None:
        await self.halt(name)
        if (folder := self._root / name).exists():
            await asyncio.to_thread(_remove_tree, folder)

    async def owned(self) -> frozenset[str]:
        return frozenset(folder.name for folder in self._root.glob("*"))

    async def storage(self) -> Path | None:
        return None

    async def base(self) -> BaseImage:
        raise Refused(_NO_IMAGES)

    async def snapshot(self, name: str, key: str) -> None:
        raise Refused(_NO_IMAGES)

    async def images(self) -> frozenset[str]:
        return frozenset()

    async def remove_image(self, key: str) -> None:
        pass

    def _first_processes(self, name: str) -> Iterator[psutil.Process]:
        record = self._root / name / "detached"
        for line in record.read_text().splitlines() if record.exists() else ():
            if "child-pid" in line:
                with suppress(psutil.Error):
                    process = psutil.Process(int(line.split(":")[1].strip(" ,")))
                    if str(self._root / name / "home") in process.cmdline():  # Ids get reused.
                        yield process

    def _command(self, name: str, inner: Exec, *options: str) -> list[str]:
        if inner.root:
            raise Refused(_NO_IMAGES)
        folder, program = self._root / name, shutil.which(self._program)
        if program is None or not (folder / "tools").exists():
            raise Unavailable(f"The sandbox {name} or bwrap itself is gone.")
        command = [program, *options, "--new-session", "--hostname", "sandbox"]
        command += [f"--unshare-{each}" for each in ("ipc", "pid", "net", "uts", "cgroup-try")]
        command += ["--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin"]
        command += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"]
        shown = {path: path for path in (*_SYSTEM, *(f"/etc/{each}" for each in _ETC))}
        shown |= {f"/etc/{each}": str(folder / each) for each in ("passwd", "hosts")}
        shown |= json.loads((folder / "tools").read_text())
        for inside, source in shown.items():
            command += [*_parents(inside), "--ro-bind-try", source, inside]
        for path in self._hidden:
            if path.is_relative_to("/usr"):
                command += ["--tmpfs", str(path)]
        for each, inside in _FOLDERS.items():
            command += [*_parents(inside), "--bind", str(folder / each), inside]
        command += ["--chdir", "/", "--remount-ro", "/", "--cap-drop", "ALL", *_identity()]
        argv = interior.sh(_WITH_GATEWAY, *inner.argv) if GATEWAY_FOLDER in shown else inner.argv
        return [*command, "prlimit", f"--nproc={PROCESS_LIMIT}", "--", *argv]


def _parents(path: str) -> list[str]:
    """Left to itself, bwrap makes them for its own user only."""
    return [word for parent in Path(path).parents[-2::-1] for word in ("--dir", str(parent))]


def _identity() -> list[str]:
    # bwrap drops only the capabilities that it knew of when it was built, so setpriv ends the job.
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]
    if os.geteuid() != 0:
        user = ["--unshare-user", "--uid", "1000", "--gid", "1000"]
        return [*user, "--cap-add", "CAP_SETPCAP", *drop, "--"]
    # In a user namespace made by root, the agent would still be root to the host's files.
    needed = [w for cap in ("SETUID", "SETGID", "SETPCAP") for w in ("--cap-add", f"CAP_{cap}")]
    return [*needed, *drop, f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--"]


def _remove_tree(folder: Path) -> None:
    # Tools such as Go leave folders that not even their owner may write. chmod follows no links.
    subprocess.run(["chmod", "-R", "u+rwX", "--", folder], check=False, capture_output=True)
    shutil.rmtree(folder)

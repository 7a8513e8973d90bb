"""One container: commands, files and detached processes, the same on every back end."""

import asyncio
import io
import os
import tarfile
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import IO

from containers.interior import SET_USER, sh
from containers.protocol import HOME, WORKSPACE, Backend, CommandFailed, Exec
from containers.toolkit import KIT
from policies.errors import Refused, Unavailable

OUTPUT_LIMIT = 2**20
COMMAND_SECONDS = 900
_OWN_STATUSES = range(1, 126)
"""Any other may mean that the command was killed, or never started."""

# The lock shows that the process lives, from any namespace and after any reboot. Its input is
# an append-only file and its output a log, so that nobody has to stay connected. On some file
# systems `tail` polls, hence the short intervals.
_WRAPPER = (
    SET_USER
    + """
dir=$1 cwd=$2; shift 2
exec 9>"$dir/lock" </dev/null >/dev/null 2>&1
flock 9 && mkdir "$dir/started" || exit
{ tail -s 0.1 -c +1 -f "$dir/in" & read -r _ <"$dir/close"; kill $!; } 9>&- | {
  env -C "$cwd" PATH="$IMAGE_PATH" "$@" >>"$dir/out" 2>"$dir/err" 9>&-
  echo $? >"$dir/status.new" && mv "$dir/status.new" "$dir/status"
  kill 0
}
"""
)
_FOLLOW = """
tail -s 0.05 -c "+$2" -f "$1/out" & flock -s "$1/lock" true; kill $!
"""
# Through a file without a name: a service may go on writing to it, and no snapshot holds it.
# The variables come on its input, because LXD would show them on a command line of the host.
_STREAM = f"""
cd "$1" && log=$(mktemp -p /tmp) && exec 3>>"$log" 4<"$log" && rm "$log" || exit
mapfile -d '' variables; bash=$(PATH=/usr/bin:/bin:{KIT}/bin command -v bash); {SET_USER}
{{
  export PATH="$IMAGE_PATH" "${{variables[@]}}"
  exec {KIT}/bin/setsid -w {KIT}/bin/env --default-signal "$bash" -o pipefail -ec "$2"
}} </dev/null >&3 2>&3 3>&- 4<&- &
tail -s 0.02 -c +1 -f --pid=$! <&4; wait $!
"""
_AWAIT_START = 'for _ in $(seq 2000); do [ -d "$1/started" ] && exit; sleep 0.005; done; exit 1'
_STATE = """
[ -d "$1/started" ] || { echo absent; exit; }
flock -sn "$1/lock" true || { echo running; exit; }
cat "$1/status" 2>/dev/null || echo vanished
"""


class State(Enum):
    ABSENT = auto()
    RUNNING = auto()
    VANISHED = auto()
    """It was killed from outside, with no exit status."""
    EXITED = auto()


@dataclass(frozen=True)
class Container:
    backend: Backend
    name: str

    async def run(
        self, script: str, *args: str, stdin: IO[bytes] | None = None, root: bool = False
    ) -> bytes:
        """Run a shell script. Anything that varies goes in `args`, where it stays text."""
        output = io.BytesIO()
        await self.copy(output, OUTPUT_LIMIT, script, *args, stdin=stdin, root=root)
        return output.getvalue()

    async def copy(
        self,
        into: IO[bytes],
        limit: int,
        script: str,
        *args: str,
        stdin: IO[bytes] | None = None,
        root: bool = False,
        what: str = "A command's output",
    ) -> None:
        """Like `run`, for output of any size. Refused as soon as it passes `limit` bytes."""
        given = _chunks(stdin) if stdin else None
        command = self._execute(Exec(sh(script, *args), root=root), given)
        try:
            async with asyncio.timeout(COMMAND_SECONDS), aclosing(command) as chunks:
                async for chunk in chunks:
                    if into.tell() + len(chunk) > limit:
                        raise Refused(f"{what} is larger than {limit // 2**20} MiB.")
                    into.write(chunk)
        except TimeoutError:
            raise Refused("A command in the container did not end in time.") from None
        into.flush()

    def stream(
        self,
        command: str,
        cwd: str = WORKSPACE,
        env: Mapping[str, str] | None = None,
        root: bool = False,
    ) -> AsyncGenerator[bytes, None]:
        """Run an operator's command with the image's programs, and yield all that it prints.

        It runs under `bash -e -o pipefail`. What it leaves running lives on until `halt`, and
        `env` is in no command line, image or setting.
        """
        variables = b"".join(os.fsencode(f"{k}={v}\0") for k, v in (env or {}).items())
        script = Exec(sh(_STREAM, cwd, command), root=root)
        return self._execute(script, _chunks(io.BytesIO(variables)))

    async def _execute(
        self, command: Exec, stdin: AsyncIterator[bytes] | None
    ) -> AsyncGenerator[bytes, None]:
        """A command that ends with its container, as when the engine stops, has not failed."""
        try:
            async with aclosing(self.backend.execute(self.name, command, stdin)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except CommandFailed as failure:
            if failure.status not in _OWN_STATUSES and not await self._is_alive():
                raise Unavailable("The container has stopped.") from failure
            raise

    async def _is_alive(self) -> bool:
        """An engine goes on calling it running for a moment after its processes have gone."""
        try:
            async for _ in self.backend.execute(self.name, Exec(sh("true"))):
                pass
        except CommandFailed:
            return False
        return True

    async def put(self, files: Mapping[str, bytes | Path], then: str = "", *args: str) -> bytes:
        """Write files, by their paths below `HOME`, and run a script in the same round trip."""
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for path, content in files.items():
                    member = tarfile.TarInfo(path)
                    with (
                        io.BytesIO(content)
                        if isinstance(content, bytes)
                        else content.open("rb") as source
                    ):
                        member.size = source.seek(0, io.SEEK_END)
                        source.seek(0)
                        tar.addfile(member, source)
            archive.seek(0)
            return await self.run(f'set -e; tar -xmf - -C "$HOME"\n{then}', *args, stdin=archive)

    def process(self, id: str) -> "Process":
        return Process(self, f"{HOME}/.cardcrew/runs/{id}")


@dataclass(frozen=True)
class Process:
    """A detached process. Any later worker can pick it up again by its id."""

    container: Container
    folder: str

    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, first: bytes
    ) -> None:
        """Start it, unless it was started before, with `first` on its input."""
        await self.container.run(
            '[ -d "$1/started" ] && exit; rm -rf "$1"; mkdir -p "$1" && cd "$1"'
            " && cat >in && : >out && mkfifo close",
            self.folder,
            stdin=io.BytesIO(first),
        )
        variables = (f"{name}={value}" for name, value in env.items())
        wrapped = [f"{KIT}/bin/setsid", "-w", *sh(_WRAPPER, self.folder, cwd, *variables, *argv)]
        await self.container.backend.detach(self.container.name, Exec(wrapped))
        await self.container.run(_AWAIT_START, self.folder)

    async def send(self, id: str, data: bytes) -> None:
        """Append to its input, once for each id."""
        await self.container.run(
            'cd "$1" && cat >"new.$2" && [ "$(wc -c <"new.$2")" -eq "$3" ] || exit'
            '\n[ -e "sent.$2" ] || { mv "new.$2" "sent.$2" && cat "sent.$2" >>in; }',
            self.folder,
            id,
            str(len(data)),
            stdin=io.BytesIO(data),
        )

    async def close_input(self) -> None:
        await self.container.run('echo 1<>"$1/close"', self.folder)

    async def read(self, offset: int = 0) -> AsyncIterator[bytes]:
        """Its output from `offset` on, until it ends."""
        backend, name = self.container.backend, self.container.name
        for script in (_FOLLOW, 'tail -c "+$2" "$1/out"'):
            command = Exec(sh(script, self.folder, str(offset + 1)))
            try:
                async with aclosing(backend.execute(name, command)) as chunks:
                    async for chunk in chunks:
                        offset += len(chunk)
                        yield chunk
            except CommandFailed:  # The reader was killed. `state` tells what became of the rest.
                continue

    async def state(self) -> State:
        word = (await self.container.run(_STATE, self.folder)).decode(errors="replace").strip()
        return State.__members__.get(word.upper(), State.EXITED)

    async def last_words(self) -> str:
        script = 'cd "$1"; tail -c 2000 err; [ ! -e status ] || echo "Exit status $(cat status)"'
        return (await self.container.run(script, self.folder)).decode(errors="replace").strip()


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := file.read(2**18):
        yield chunk

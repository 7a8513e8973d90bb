"""A person's ways into a container: a terminal, and a port."""

import asyncio
import os
import signal
import sys
import termios
import tty
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress

from containers.container import Container
from containers.interior import SET_USER, sh
from containers.protocol import WORKSPACE, Ability, CommandFailed, Exec
from containers.streams import CHUNK, Connections, Stream, chunks
from policies.errors import Refused, ServiceError

RELAYS_AT_ONCE = 64

# `script` gives the shell a terminal of its own, so that back ends carry nothing but bytes.
_SHELL = f"""
{SET_USER}; cd {WORKSPACE}
script=$(command -v script); SHELL=$(PATH=$IMAGE_PATH command -v bash); export SHELL
exec "$script" -qec "tty >$1; stty cols $2 rows $3; PATH=${{IMAGE_PATH@Q}} exec $SHELL" /dev/null
"""
_RESIZE = 'stty -F "$(cat "$1")" cols "$2" rows "$3"'
_RELAY = """
for to in TCP4:127.0.0.1 'TCP6:[::1]'; do
  socat -u /dev/null "$to:$1" 2>/dev/null && exec socat -b65536 - "$to:$1"
done
"""


async def terminal(container: Container) -> int:
    """A shell as the agent's user, on this process's input and output. Returns its status."""
    record, loop = f"/tmp/.terminal-{uuid.uuid4().hex}", asyncio.get_running_loop()
    resizing: set[asyncio.Task[None]] = set()

    async def resize() -> None:
        with suppress(ServiceError):
            await container.run(_RESIZE, record, *_size())

    def on_resize() -> None:
        resizing.add(task := asyncio.create_task(resize()))
        task.add_done_callback(resizing.discard)

    command = Exec(sh(_SHELL, record, *_size()), {"TERM": os.environ.get("TERM", "xterm")})
    loop.add_signal_handler(signal.SIGWINCH, on_resize)
    try:
        with _raw():
            async with aclosing(container.backend.execute(container.name, command, _keys())) as out:
                async for chunk in out:
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()
    except CommandFailed as failure:
        return failure.status
    finally:
        loop.remove_signal_handler(signal.SIGWINCH)
    return 0


@asynccontextmanager
async def forwarding(container: Container, port: int, local_port: int = 0) -> AsyncIterator[int]:
    """Lead a port on the host's loopback, by default a free one, to one inside. Yields it."""
    if Ability.SERVICES not in container.backend.abilities:
        raise Refused("This container back end cannot forward a port.")

    async def relay(stream: Stream) -> None:
        reader, writer = stream
        output = container.backend.execute(
            container.name, Exec(sh(_RELAY, str(port))), chunks(reader)
        )
        with suppress(ServiceError, OSError):
            async with aclosing(output):
                async for chunk in output:
                    writer.write(chunk)
                    await writer.drain()

    async with aclosing(Connections(relay, RELAYS_AT_ONCE)) as connections:
        server = await asyncio.start_server(connections, "127.0.0.1", local_port)
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()


async def _keys() -> AsyncIterator[bytes]:
    # Not through a pipe transport: that would make the terminal non-blocking for output too.
    fd, loop = sys.stdin.fileno(), asyncio.get_running_loop()
    while True:
        ready = asyncio.Event()
        with suppress(PermissionError):  # A plain file is always ready.
            loop.add_reader(fd, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(fd)
        if not (keys := os.read(fd, CHUNK)):
            return
        yield keys


@contextmanager
def _raw() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin) if sys.stdin.isatty() else None
    try:
        if before:
            tty.setraw(sys.stdin, termios.TCSANOW)
        yield
    finally:
        if before:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def _size() -> tuple[str, str]:
    columns, rows = os.get_terminal_size(sys.stdin.fileno()) if sys.stdin.isatty() else (0, 0)
    return str(columns or 80), str(rows or 24)

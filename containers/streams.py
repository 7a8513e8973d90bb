"""Serving connections, and joining them to each other."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CHUNK = 2**16
LINGER_SECONDS = 30
"""How long the other direction may go on after a server has ended its own."""

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Connections:
    """A server's callback. It serves a limited number at once, and can end them all."""

    def __init__(self, serve: Callable[[Stream], Awaitable[None]], limit: int) -> None:
        self._serve, self._limit = serve, limit
        self._open: dict[asyncio.Future[None], asyncio.StreamWriter] = {}

    def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._open) >= self._limit:
            return writer.close()
        task = asyncio.ensure_future(self._serve((reader, writer)))
        self._open[task] = writer
        return task.add_done_callback(lambda _: self._open.pop(task).close())

    async def aclose(self) -> None:
        self._limit = 0
        for task, writer in self._open.items():
            task.cancel()
            writer.transport.abort()
        await asyncio.gather(*self._open, return_exceptions=True)


@contextmanager
def short_path(socket: Path) -> Iterator[str]:
    """A socket's path may have 107 bytes, which a state folder easily passes."""
    handle = os.open(socket.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}/{socket.name}"
    finally:
        os.close(handle)


async def chunks(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while chunk := await reader.read(CHUNK):
        yield chunk


async def feed(writer: asyncio.StreamWriter, stdin: AsyncIterable[bytes]) -> None:
    """A command need not read all its input; its status tells."""
    with suppress(OSError):
        await _copy(stdin, writer)


async def splice(client: Stream, server: Stream) -> None:
    """Copy both ways until the server is done or either side breaks. Closes the server's side."""

    async def upward() -> None:
        try:
            await _copy(chunks(client[0]), server[1])
        except OSError:
            server[1].transport.abort()

    sending = asyncio.create_task(upward())
    try:
        with suppress(OSError):
            await _copy(chunks(server[0]), client[1])
            await asyncio.wait([sending], timeout=LINGER_SECONDS)
    finally:
        sending.cancel()
        server[1].close()


async def _copy(source: AsyncIterable[bytes], writer: asyncio.StreamWriter) -> None:
    async for chunk in source:
        writer.write(chunk)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()
    else:
        writer.close()

"""One HTTP request from a container and its reply, on a connection of their own."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing

import h11
import httpx

from containers.streams import CHUNK, Stream

Headers = list[tuple[bytes, bytes]]

_OF_THE_CONNECTION = {
    *(b"connection", b"keep-alive", b"transfer-encoding", b"upgrade", b"expect", b"host"),
    *(b"proxy-connection", b"proxy-authorization"),
}


class Call:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._http = h11.Connection(h11.SERVER)

    async def request(self) -> h11.Request:
        if not isinstance(request := await self._next(), h11.Request):
            raise ConnectionResetError
        return request

    async def body(self) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(part := await self._next(), h11.Data):
            yield bytes(part.data)

    async def relay(
        self, reply: httpx.Response, overhear: Callable[[bytes], None] | None = None
    ) -> None:
        """If it breaks off, the connection closes without the end mark of a whole reply."""
        async with aclosing(reply):
            chunks = reply.aiter_raw()
            try:
                await self._begin(reply.status_code, passed_on(reply.headers.raw))
                async for chunk in chunks:
                    if overhear:
                        overhear(chunk)
                    await self._send(h11.Data(chunk))
                await self._send(h11.EndOfMessage())
            except OSError:
                if overhear:  # The cost comes last, and hanging up before it must not hide it.
                    async for chunk in chunks:
                        overhear(chunk)

    async def refuse(self, status: int, message: str) -> None:
        body = {"type": "error", "error": {"type": "gateway_error", "message": message}}
        await self._begin(status, [(b"content-type", b"application/json")])
        await self._send(h11.Data(json.dumps(body).encode()))
        await self._send(h11.EndOfMessage())

    async def become_tunnel(self) -> bytes:
        """Returns what the client has already sent into it."""
        await self._send(h11.Response(status_code=200, headers=[], reason=b"OK"))
        return self._http.trailing_data[0]

    async def _begin(self, status: int, headers: Headers) -> None:
        closing = [*headers, (b"connection", b"close")]
        reason = httpx.codes.get_reason_phrase(status)
        await self._send(h11.Response(status_code=status, headers=closing, reason=reason))

    async def _send(self, event: h11.Event) -> None:
        self.stream[1].write(self._http.send(event) or b"")
        await self.stream[1].drain()

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self.stream[0].read(CHUNK))
        return event


def passed_on(headers: Headers, *also_dropped: bytes) -> Headers:
    dropped = {*_OF_THE_CONNECTION, *also_dropped}
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        dropped.add(b"content-length")
    return [(name, value) for name, value in headers if name.lower() not in dropped]

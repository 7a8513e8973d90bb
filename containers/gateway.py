"""A container's one way out: a socket that leads to the model, and adds the real key."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import h11
import httpx

from containers.route import SOCKET_NAME, ModelRoute

REQUEST_LIMIT = 32 * 2**20
CALLS_AT_ONCE = 8
"""For each container, so that none can exhaust the worker's memory or sockets."""
CALL_SECONDS = 3600

_OF_THE_CONNECTION = {b"connection", b"keep-alive", b"transfer-encoding", b"content-length"}
_NOT_PASSED_ON = _OF_THE_CONNECTION | {
    *(b"host", b"upgrade", b"expect", b"content-encoding", b"authorization", b"x-api-key")
}


class Gateway:
    def __init__(self, route: ModelRoute) -> None:
        self._route = route
        self._http = httpx.AsyncClient(
            timeout=httpx.Timeout(900, connect=15), limits=httpx.Limits(max_connections=None)
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    @asynccontextmanager
    async def serving(self, folder: Path) -> AsyncIterator[None]:
        """Listen in a folder that one container sees. A mounted socket would die on restart."""
        calls: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if len(calls) >= CALLS_AT_ONCE:
                return writer.close()
            task = asyncio.create_task(self._serve(_Call(reader, writer)))
            calls[task] = writer
            return task.add_done_callback(lambda _: calls.pop(task).close())

        handle = os.open(folder, os.O_PATH)
        try:
            # A socket's path may have 107 bytes, which a state folder easily passes.
            server = await asyncio.start_unix_server(
                accept, f"/proc/self/fd/{handle}/{SOCKET_NAME}"
            )
            try:
                (folder / SOCKET_NAME).chmod(0o666)
                yield
            finally:
                server.close()
                for task in calls:
                    task.cancel()
                await asyncio.gather(*calls, return_exceptions=True)
        finally:
            os.close(handle)

    async def _serve(self, call: "_Call") -> None:
        # Whatever breaks, the connection closes without the end mark of a whole reply.
        with suppress(h11.ProtocolError, httpx.HTTPError, httpx.InvalidURL, OSError):
            async with asyncio.timeout(CALL_SECONDS):
                request, body = await call.request()
                if body is None:
                    return await call.refuse(413, "The request is too large.")
                path, _, query = request.target.decode().partition("?")
                if refusal := self._route.refusal(request.method.decode(), path, body):
                    return await call.refuse(400, refusal)
                await self._relay(call, request, f"{path}?{query}".rstrip("?"), body)
        return None

    async def _relay(self, call: "_Call", request: h11.Request, target: str, body: bytes) -> None:
        headers = httpx.Headers([h for h in request.headers if h[0] not in _NOT_PASSED_ON])
        headers.setdefault("accept-encoding", "identity")
        headers.update(self._route.credentials)
        url = self._route.upstream.rstrip("/") + target
        upstream = self._http.build_request("POST", url, headers=headers, content=body)
        try:
            reply = await self._http.send(upstream, stream=True)
        except httpx.RequestError as error:
            cause = type(error).__name__
            return await call.refuse(502, f"The gateway cannot reach the model: {cause}.")
        async with aclosing(reply):
            passed = [h for h in reply.headers.raw if h[0].lower() not in _OF_THE_CONNECTION]
            await call.begin(reply.status_code, passed)
            async for chunk in reply.aiter_raw():
                await call.send(h11.Data(chunk))
            return await call.send(h11.EndOfMessage())


class _Call:
    """One request and its reply, on a connection of their own."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.SERVER)

    async def request(self) -> tuple[h11.Request, bytes | None]:
        """The body is None if it passes the limit."""
        if not isinstance(request := await self._next(), h11.Request):
            raise ConnectionResetError
        body = bytearray()
        while isinstance(part := await self._next(), h11.Data):
            body += part.data
            if len(body) > REQUEST_LIMIT:
                return request, None
        return request, bytes(body)

    async def begin(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        await self.send(
            h11.Response(status_code=status, headers=[*headers, (b"connection", b"close")])
        )

    async def send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()

    async def refuse(self, status: int, message: str) -> None:
        body = {"type": "error", "error": {"type": "gateway_error", "message": message}}
        await self.begin(status, [(b"content-type", b"application/json")])
        await self.send(h11.Data(json.dumps(body).encode()))
        await self.send(h11.EndOfMessage())

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._reader.read(2**16))
        return event

"""A container's one way out: a socket that leads to the model, and adds the real key."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
from aiohttp import web

from containers.route import SOCKET_NAME, ModelRoute

REQUEST_LIMIT = 64 * 2**20
_CONNECTION_HEADERS = {"connection", "keep-alive", "transfer-encoding", "content-length", "upgrade"}
_NOT_PASSED_ON = _CONNECTION_HEADERS | {"host", "authorization", "x-api-key", "content-encoding"}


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
        app = web.Application(client_max_size=REQUEST_LIMIT)
        app.router.add_route("*", "/{path:.*}", self._relay)
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await runner.setup()
        handle = os.open(folder, os.O_PATH)
        try:
            # A socket's path may have 107 bytes, which a state folder easily passes.
            await web.UnixSite(runner, f"/proc/self/fd/{handle}/{SOCKET_NAME}").start()
            (folder / SOCKET_NAME).chmod(0o666)
            yield
        finally:
            await runner.cleanup()
            os.close(handle)

    async def _relay(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        if refusal := self._route.refusal(request.method, request.path, body):
            return _error(400, refusal)
        headers = {
            name.lower(): value
            for name, value in request.headers.items()
            if name.lower() not in _NOT_PASSED_ON
        }
        upstream = self._http.build_request(
            "POST",
            self._route.upstream.rstrip("/") + request.path,
            params=request.query_string,
            headers={"accept-encoding": "identity"} | headers | dict(self._route.credentials),
            content=body,
        )
        try:
            reply = await self._http.send(upstream, stream=True)
        except httpx.RequestError as error:
            return _error(502, f"The gateway cannot reach the model: {type(error).__name__}.")
        passed = {k: v for k, v in reply.headers.items() if k not in _CONNECTION_HEADERS}
        response = web.StreamResponse(status=reply.status_code, headers=passed)
        try:
            with suppress(ConnectionError):  # The agent hung up.
                await response.prepare(request)
                async for chunk in reply.aiter_raw():
                    await response.write(chunk)
        except httpx.RequestError:
            if request.transport:  # A broken reply must not look like a whole one.
                request.transport.abort()
        finally:
            await reply.aclose()
        return response


def _error(status: int, message: str) -> web.Response:
    body = {"type": "error", "error": {"type": "gateway_error", "message": message}}
    return web.json_response(body, status=status)

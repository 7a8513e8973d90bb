"""A container's one way out: a socket that leads to the model, with the real key, and a proxy."""

import asyncio
import resource
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import h11
import httpx

from containers.call import Call, passed_on
from containers.hosts import Host, HostRule
from containers.outside import Outside
from containers.proxy import Proxy
from containers.route import CONNECTIONS, SOCKET_NAME, ModelRoute
from containers.streams import Connections, Stream, short_path

REQUEST_LIMIT = 32 * 2**20
CALLS_AT_ONCE = 8
"""To the model, for each container, so that none can exhaust the worker's memory. More wait."""
CALL_SECONDS = 3600

_NOT_FOR_THE_MODEL = (b"content-length", b"content-encoding", b"authorization", b"x-api-key")


class Gateway:
    def __init__(self) -> None:
        self._outside = Outside()
        # A few package managers at once need more than the usual 1,024 files.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))

    async def aclose(self) -> None:
        await self._outside.aclose()

    @asynccontextmanager
    async def serving(
        self, folder: Path, model: ModelRoute | None = None, hosts: HostRule | None = None
    ) -> AsyncIterator[None]:
        """Listen in a folder that one container sees. A mounted socket would die on restart."""
        proxy, turns = Proxy(self._outside, hosts or HostRule()), asyncio.Semaphore(CALLS_AT_ONCE)

        async def serve(stream: Stream) -> None:
            call = Call(stream)
            with suppress(h11.ProtocolError, httpx.HTTPError, httpx.InvalidURL, OSError):
                async with asyncio.timeout(CALL_SECONDS):
                    request = await call.request()
                    if request.method == b"CONNECT" or not request.target.startswith(b"/"):
                        await proxy.serve(call, request)
                    elif model is None:
                        await call.refuse(403, "This container has no model.")
                    else:
                        async with turns:
                            await self._ask(model, call, request)

        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)
        # Twice, since the container's end of a connection can be gone a moment before ours.
        async with aclosing(Connections(serve, 2 * CONNECTIONS)) as connections:
            with short_path(folder / SOCKET_NAME) as path:
                server = await asyncio.start_unix_server(connections, path, backlog=CONNECTIONS)
                try:
                    Path(path).chmod(0o666)
                    yield
                finally:
                    server.close()

    async def _ask(self, model: ModelRoute, call: Call, request: h11.Request) -> None:
        received = bytearray()
        async for chunk in call.body():
            received += chunk
            if len(received) > REQUEST_LIMIT:
                return await call.refuse(413, f"The request is over {REQUEST_LIMIT >> 20} MiB.")
        body, (path, _, query) = bytes(received), request.target.decode().partition("?")
        del received
        if refusal := model.refusal(request.method.decode(), path, body):
            return await call.refuse(400, refusal)
        headers = httpx.Headers(passed_on(list(request.headers), *_NOT_FOR_THE_MODEL))
        headers["accept-encoding"] = "identity"  # Else the reply could not be metered.
        headers.update(model.credentials)
        url = httpx.URL(model.upstream.rstrip("/") + f"{path}?{query}".rstrip("?"))
        proxy = self._outside.proxy_for(url.scheme, Host(url.host, url.port or 443))
        try:
            upstream = httpx.Request("POST", url, headers=headers, content=body)
            reply = await self._outside.send(upstream, proxy)
        except httpx.RequestError as error:
            cause = type(error).__name__
            return await call.refuse(502, f"The gateway cannot reach the model: {cause}.")
        overhear = model.metering(reply.status_code) if model.metering else None
        return await call.relay(reply, overhear)

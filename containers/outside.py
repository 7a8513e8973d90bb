"""The gateway's own connections. They follow the host's proxy and trust its authorities."""

import asyncio
import base64
import socket
import ssl
import urllib.request
from collections.abc import Sequence
from functools import cached_property

import httpx

from containers.hosts import Host
from containers.streams import Stream

CONNECT_SECONDS = 15
_TIMEOUT = httpx.Timeout(900, connect=CONNECT_SECONDS).as_dict()


class Outside:
    def __init__(self) -> None:
        # Transports and not clients, whose cookies would pass from one container to the next.
        self._transports: dict[httpx.URL | None, httpx.AsyncHTTPTransport] = {}

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def proxy_for(self, scheme: str, host: Host) -> httpx.URL | None:
        proxies = urllib.request.getproxies()
        proxy = proxies.get(scheme) or proxies.get("all")
        if not proxy or urllib.request.proxy_bypass(f"{host.name}:{host.port}"):
            return None
        return httpx.URL(proxy if "://" in proxy else f"http://{proxy}")

    async def resolve(self, host: Host) -> list[str]:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(address[0]) for *_, address in found))

    async def send(self, request: httpx.Request, proxy: httpx.URL | None) -> httpx.Response:
        if proxy not in self._transports:
            limits = httpx.Limits(max_connections=None)
            via = proxy and httpx.Proxy(proxy, ssl_context=self._tls_to(proxy))
            self._transports[proxy] = httpx.AsyncHTTPTransport(self._tls, limits=limits, proxy=via)
        request.extensions["timeout"] = _TIMEOUT
        return await self._transports[proxy].handle_async_request(request)

    async def send_to(self, addresses: Sequence[str], request: httpx.Request) -> httpx.Response:
        """To the first of these that answers, whatever its host's name resolves to by now."""
        request.url = request.url.copy_with(host=addresses[0])
        try:
            return await self.send(request, None)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            if not addresses[1:]:
                raise
        return await self.send_to(addresses[1:], request)

    async def connect(self, addresses: Sequence[str], port: int | None) -> Stream:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await asyncio.open_connection(addresses[0], port)
        except OSError:
            if not addresses[1:]:
                raise
        return await self.connect(addresses[1:], port)

    async def tunnel(self, proxy: httpx.URL, host: Host) -> Stream:
        tls = self._tls_to(proxy)
        target = f"[{host.name}]:{host.port}" if ":" in host.name else f"{host.name}:{host.port}"
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if proxy.username:
            login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
            lines.append(f"Proxy-Authorization: Basic {login}")
        async with asyncio.timeout(2 * CONNECT_SECONDS):
            port = proxy.port or (443 if tls else 80)
            reader, writer = await asyncio.open_connection(proxy.host, port, ssl=tls)
            try:
                writer.write("\r\n".join([*lines, "", ""]).encode())
                status = (await reader.readuntil(b"\r\n\r\n"))[9:12].decode(errors="replace")
                if status != "200":
                    raise ConnectionError(f"the host's own proxy answered {status}")
            except BaseException:
                writer.close()
                raise
        return reader, writer

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _tls_to(self, proxy: httpx.URL) -> ssl.SSLContext | None:
        return self._tls if proxy.scheme == "https" else None

"""The gateway's proxy: tunnels and plain HTTP, to the hosts that a rule allows."""

import re
import socket

import h11
import httpx

from containers.call import Call, passed_on
from containers.hosts import Host, HostRule, is_public
from containers.outside import Outside
from containers.streams import splice

_PRIVATE_NAME = re.compile(r"^[^.]*$|\.(localhost|local|localdomain|internal|lan|corp|home\.arpa)$")


class Proxy:
    def __init__(self, outside: Outside, rule: HostRule) -> None:
        self._outside, self._rule = outside, rule

    async def serve(self, call: Call, request: h11.Request) -> None:
        tunnel = request.method == b"CONNECT"
        try:
            host = _host(request)
        except (ValueError, httpx.InvalidURL):
            return await call.refuse(400, "The proxy takes CONNECT host:port, and http:// URLs.")
        proxy = self._outside.proxy_for("https" if tunnel else "http", host)
        try:
            addresses = await self._checked(host, proxied=proxy is not None)
            if addresses is None:
                self._rule.refused(str(host))
                return await call.refuse(403, f'"{host}" is not in container.allow_hosts.')
            if not tunnel:
                reply = await self._fetch(call, request, addresses, proxy)
            elif proxy:
                server = await self._outside.tunnel(proxy, host)
            else:
                server = await self._outside.connect(addresses, host.port)
        except (OSError, EOFError, httpx.HTTPError) as error:
            cause = str(error) or type(error).__name__
            return await call.refuse(502, f"The gateway cannot reach {host}: {cause}.")
        self._rule.used(str(host))
        if not tunnel:
            return await call.relay(reply)
        try:
            server[1].write(await call.become_tunnel())
            return await splice(call.stream, server)
        finally:
            server[1].close()

    async def _checked(self, host: Host, proxied: bool) -> list[str] | None:
        """Its addresses, if it may be reached. A look-up alone could carry a message out."""
        if not self._rule.allows(host):
            return None
        named = self._rule.names(host)
        try:
            addresses = await self._outside.resolve(host)
        except socket.gaierror:
            if not proxied:
                raise
            # Behind a proxy, public names often resolve only there.
            return [] if named or not _PRIVATE_NAME.search(host.name) else None
        return addresses if named or all(map(is_public, addresses)) else None

    async def _fetch(
        self, call: Call, request: h11.Request, addresses: list[str], proxy: httpx.URL | None
    ) -> httpx.Response:
        has_body = {b"content-length", b"transfer-encoding"} & dict(request.headers).keys()
        upstream = httpx.Request(
            request.method.decode(),
            httpx.URL(request.target.decode()).copy_with(userinfo=b""),
            headers=passed_on(list(request.headers)),
            content=call.body() if has_body else None,
        )
        if proxy:
            return await self._outside.send(upstream, proxy)
        return await self._outside.send_to(addresses, upstream)


def _host(request: h11.Request) -> Host:
    if request.method == b"CONNECT":
        host = Host.parse(request.target.decode())
    elif (url := httpx.URL(request.target.decode())).scheme == "http":
        host = Host.parse(url.netloc.decode())
        host = Host(host.name, host.port or 80, host.wildcard)
    else:
        raise ValueError
    if host.wildcard or host.port is None:
        raise ValueError
    return host

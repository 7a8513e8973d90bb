"""Requests to a service, and its replies turned into the protocol's errors."""

import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx
import stamina

from boards.budget import Budget, retry_after
from policies.errors import Missing, Refused, ServiceError, Unavailable

Json = dict[str, Any]

TIMEOUT = httpx.Timeout(60, connect=10)


@cache
def tls() -> ssl.SSLContext:
    """The host's own authorities, which git trusts too."""
    return ssl.create_default_context()


def _is_brief(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not error.retry_after


class Http:
    """One account on one service. Each adapter adds how its service words its errors."""

    service: str

    def __init__(
        self, root: str, headers: Mapping[str, str], setting: str, budget: Budget | None = None
    ) -> None:
        """`setting` is the one to check if nothing answers at `root`."""
        self.setting = setting
        self._http = httpx.AsyncClient(
            base_url=root,
            headers=dict(headers),
            timeout=TIMEOUT,
            verify=tls(),
            event_hooks=budget.hooks if budget else None,
            # Longer than the slowest poll, so that an idle worker makes no new connections.
            limits=httpx.Limits(max_connections=16, keepalive_expiry=30),
        )

    def said(self, body: Any) -> str:
        """The service's own words, from an error's JSON. It may fail on any other shape."""
        return str(body["message"])

    def objection(self, reply: httpx.Response, what: str) -> ServiceError | None:
        """What only this service's adapter can tell from a reply, above all Denied and its fix."""
        return None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """One try, and whatever came back."""
        with self.reaching():
            return await self._http.request(method, path, **options)

    async def write(self, method: str, path: str, body: Json | None = None, **params: Any) -> Any:
        reply = self.checked(await self.send(method, path, json=body, params=params or None))
        return self.parsed(reply) if reply.content else None

    @stamina.retry(on=_is_brief, attempts=2, wait_initial=0.1, wait_jitter=0.1)
    async def fetch(self, path: str, /, **params: Any) -> httpx.Response:
        return self.checked(await self.send("GET", path, params=params or None))

    async def get(self, path: str, /, **params: Any) -> Any:
        return self.parsed(await self.fetch(path, **params))

    @asynccontextmanager
    async def stream(self, url: str, **options: Any) -> AsyncIterator[httpx.Response]:
        # httpx drops the credentials when a redirect leads to another host, such as object storage.
        with self.reaching():
            async with self._http.stream("GET", url, follow_redirects=True, **options) as reply:
                yield self.checked(reply)

    async def download(self, url: str, limit: int, **options: Any) -> bytes:
        """Refused past `limit` bytes."""
        content = bytearray()
        async with self.stream(url, **options) as reply:
            async for chunk in reply.aiter_bytes():
                content += chunk
                if len(content) > limit:
                    raise Refused(f"It is larger than {limit // 2**20} MiB.")
        return bytes(content)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            host, cause = self._http.base_url.netloc.decode(), str(error) or type(error).__name__
            raise Unavailable(
                f"Cannot reach {self.service} at {host} ({cause}). "
                f"Check that it runs, and check {self.setting}."
            ) from error

    def checked(self, reply: httpx.Response) -> httpx.Response:
        status, request, said = reply.status_code, reply.request, ""
        if not reply.is_success:
            with suppress(ValueError, LookupError, TypeError, AttributeError, httpx.StreamError):
                said = self.said(reply.json()).strip()[:300].rstrip(".")
        what = f"{self.service} answered {status} to {request.method} {request.url.path}"
        what += f": {said}." if said else "."
        if objection := self.objection(reply, what):
            raise objection
        if reply.is_success:
            return reply
        if status < 400:
            raise Missing(f"{what} It has moved; put the present address in the settings.")
        if status == 404:
            raise Missing(what)
        if status == 429 or status >= 500:
            raise Unavailable(what, retry_after(reply))
        raise Refused(what)

    def parsed(self, reply: httpx.Response) -> Any:
        try:
            return reply.json()
        except ValueError:
            raise Unavailable(
                f"{reply.request.url.path} did not answer as {self.service} does. "
                f"Check {self.setting}."
            ) from None


async def tail(reply: httpx.Response, limit: int) -> bytes:
    """The last `limit` bytes of a streamed reply."""
    kept = bytearray()
    async for chunk in reply.aiter_bytes():
        kept += chunk
        del kept[:-limit]
    return bytes(kept)


def clock_of(reply: httpx.Response) -> datetime:
    """The service's own time, which may differ from the worker's."""
    return parsedate_to_datetime(reply.headers["date"])

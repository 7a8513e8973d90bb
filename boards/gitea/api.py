"""Requests to Gitea's REST API, and replies turned into the protocol's errors."""

import itertools
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx
import stamina

from boards.gitea.address import Address
from policies.errors import Denied, Missing, Refused, Unavailable

Json = dict[str, Any]

TIMEOUT = httpx.Timeout(60, connect=10)
PAGE_SIZE = 50


@contextmanager
def reaching(root: str) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        raise Unavailable(
            f"Cannot reach Gitea at {root} ({cause}). Check that it runs, and check board.url."
        ) from error


def checked(reply: httpx.Response) -> httpx.Response:
    status, request = reply.status_code, reply.request
    if status < 300:
        return reply
    try:
        said = str(reply.json()["message"]).strip()[:300]
    except (ValueError, KeyError, TypeError, httpx.ResponseNotRead):
        said = ""
    what = f"Gitea answered {status} to {request.method} {request.url.path}"
    what += f": {said.rstrip('.')}." if said else "."
    if status < 400:
        raise Missing(f"{what} It has moved; put the present address in the settings.")
    if status == 401:
        raise Denied("Gitea does not accept GITEA_TOKEN. Make a new token in the bot's account.")
    if status == 403 and "scope" in said:
        raise Denied(f"{what} Give GITEA_TOKEN that scope.")
    if status == 403 and request.method == "GET":
        raise Denied(f"{what} Give the bot's account write access.")
    if status == 404:
        raise Missing(what)
    if status == 429 or status >= 500:
        pause = reply.headers.get("retry-after", "")
        raise Unavailable(what, retry_after=int(pause) if pause.isdigit() else 0)
    raise Refused(what)


def parsed(reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise Unavailable(
            f"{reply.request.url.path} did not answer as Gitea does. Check board.url."
        ) from None


def login(user: Json | None) -> str:
    return str(user["login"]).lower() if user else ""


def _is_brief(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not error.retry_after


class Api:
    def __init__(self, address: Address, token: str) -> None:
        self.address = address
        self.repo = f"/repos/{address.repo}"
        self.tls = ssl.create_default_context()  # The host's own authorities, which git trusts too.
        self._http = httpx.AsyncClient(
            base_url=f"{address.root}/api/v1",
            headers={"Authorization": f"token {token}"},
            timeout=TIMEOUT,
            verify=self.tls,
            # Longer than the slowest poll, so that an idle worker makes no new connections.
            limits=httpx.Limits(max_connections=16, keepalive_expiry=30),
        )
        self._user: Json | None = None
        self._page_size = 0

    async def aclose(self) -> None:
        await self._http.aclose()

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """One try, and whatever came back."""
        with reaching(self.address.root):
            return await self._http.request(method, path, **options)

    async def write(self, method: str, path: str, body: Json | None = None) -> Any:
        reply = checked(await self.send(method, path, json=body))
        return parsed(reply) if reply.content else None

    @stamina.retry(on=_is_brief, attempts=2, wait_initial=0.1, wait_jitter=0.1)
    async def fetch(self, path: str, **params: Any) -> httpx.Response:
        return checked(await self.send("GET", path, params=params))

    async def get(self, path: str, **params: Any) -> Any:
        return parsed(await self.fetch(path, **params))

    async def pages(self, path: str, **params: Any) -> AsyncIterator[tuple[Any, int | None]]:
        """Each page with the stated total. A page may be short and still not be the last."""
        if not self._page_size:
            limit = (await self.get("/settings/api"))["max_response_items"]
            self._page_size = min(PAGE_SIZE, limit)
        for page in itertools.count(1):
            reply = await self.fetch(path, **params, page=page, limit=self._page_size)
            body, stated = parsed(reply), reply.headers.get("x-total-count")
            yield body, int(stated) if stated else None
            items = body.get("statuses") if isinstance(body, dict) else body
            if page * self._page_size >= int(stated) if stated else not items:
                return

    async def all(self, path: str, **params: Any) -> list[Json]:
        return [item async for page, _ in self.pages(path, **params) for item in page or ()]

    @asynccontextmanager
    async def stream(self, url: str) -> AsyncIterator[httpx.Response]:
        # httpx drops the token when a redirect leads to another host, such as object storage.
        with reaching(self.address.root):
            async with self._http.stream("GET", url, follow_redirects=True) as reply:
                yield checked(reply)

    async def user(self) -> Json:
        if self._user is None:
            try:
                self._user = await self.get("/user")
            except Missing:
                raise Missing(f"{self.address.root} is not a Gitea. Check board.url.") from None
        return self._user

    async def me(self) -> str:
        return login(await self.user())

    async def repository(self) -> Json:
        me = await self.me()
        fix = f"Check the address, and give {me} write access."
        try:
            repository: Json = await self.get(self.repo)
        except Missing:
            raise Missing(f"{me} sees no repository at {self.address.repo_url}. {fix}") from None
        if not repository["permissions"]["push"]:
            raise Denied(f"{me} may only read {self.address.repo_url}. {fix}")
        return repository

    async def timeline(self, number: str) -> list[Json]:
        # Without `page` it comes whole. With it, neither a short page nor the total tells the end.
        return await self.get(f"{self.repo}/issues/{number}/timeline") or []

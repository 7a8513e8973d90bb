"""Requests to Gitea's REST API."""

import itertools
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import httpx

from boards.gitea.address import Address
from boards.http import Http, clock_of
from boards.http import Json as Json
from policies.errors import Denied, Missing, ServiceError

PAGE_SIZE = 50


def login(user: Json | None) -> str:
    return str(user["login"]).lower() if user else ""


class Api(Http):
    service = "Gitea"

    def __init__(self, address: Address, token: str) -> None:
        setting = "board.url" if address.board_owner else "repo.url"
        super().__init__(f"{address.root}/api/v1", {"Authorization": f"token {token}"}, setting)
        self.address = address
        self.repo = f"/repos/{address.repo}"
        self._user: Json | None = None
        self._page_size = 0
        self.time = datetime.fromtimestamp(0, UTC)
        """Gitea's own, as of its latest reply."""

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        reply = await super().send(method, path, **options)
        with suppress(KeyError, ValueError):
            self.time = clock_of(reply)
        return reply

    def objection(self, reply: httpx.Response, what: str) -> ServiceError | None:
        status = reply.status_code
        if status == 401:
            return Denied(
                "Gitea does not accept GITEA_TOKEN. Make a new token in the bot's account."
            )
        if status == 403 and "scope" in what.partition(": ")[2]:
            return Denied(f"{what} Give GITEA_TOKEN that scope.")
        if status == 403 and reply.request.method == "GET":
            return Denied(f"{what} Give the bot's account write access.")
        return None

    async def pages(self, path: str, **params: Any) -> AsyncIterator[tuple[Any, int | None]]:
        """Each page with the stated total. A page may be short and still not be the last."""
        if not self._page_size:
            limit = (await self.get("/settings/api"))["max_response_items"]
            self._page_size = min(PAGE_SIZE, limit)
        for page in itertools.count(1):
            reply = await self.fetch(path, **params, page=page, limit=self._page_size)
            body, stated = self.parsed(reply), reply.headers.get("x-total-count")
            yield body, int(stated) if stated else None
            items = body.get("statuses") if isinstance(body, dict) else body
            if page * self._page_size >= int(stated) if stated else not items:
                return

    async def all(self, path: str, **params: Any) -> list[Json]:
        return [item async for page, _ in self.pages(path, **params) for item in page or ()]

    async def user(self) -> Json:
        if self._user is None:
            try:
                self._user = await self.get("/user")
            except Missing:
                fix = f"Check {self.setting}."
                raise Missing(f"{self.address.root} is not a Gitea. {fix}") from None
        return self._user

    async def me(self) -> str:
        return login(await self.user())

    async def is_forgejo(self) -> bool:
        """Its version reads like 15.0.6+gitea-1.22.0."""
        return "+gitea" in (await self.get("/version"))["version"]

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

"""Requests to Bitbucket Cloud's REST API."""

import base64
from typing import Any

import httpx

from boards.bitbucket.address import Address
from boards.budget import Budget
from boards.http import Http, Json, tail
from policies.errors import Denied, Missing, ServiceError, Unavailable

EVERY_STATE = ["OPEN", "MERGED", "DECLINED", "SUPERSEDED"]


class Forbidden(Denied):
    """The token is good, but it or its account lacks a right."""


def basic(user: str, token: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()


class Api(Http):
    service = "Bitbucket"

    def __init__(self, address: Address, email: str, token: str, budget: Budget) -> None:
        super().__init__(address.api, {"Authorization": basic(email, token)}, "repo.url", budget)
        self.address, self.budget = address, budget
        self.repo = f"/repositories/{address.repo}"

    def said(self, body: Any) -> str:
        error = body["error"]
        detail = error.get("detail")
        scopes = detail.get("required") if isinstance(detail, dict) else None
        return f"{error['message'].rstrip('.')}{': ' + ', '.join(scopes) if scopes else ''}"

    def objection(self, reply: httpx.Response, what: str) -> ServiceError | None:
        if reply.status_code == 401:
            return Denied(
                "Bitbucket does not accept BITBUCKET_EMAIL with BITBUCKET_TOKEN. Make a new API "
                "token with scopes in the bot's Atlassian account. App passwords and access "
                "tokens do not work."
            )
        if reply.status_code == 403 and "scope" in what:
            return Forbidden(f"{what} Make a BITBUCKET_TOKEN that has them.")
        if reply.status_code == 403 and reply.request.method == "GET":
            return Forbidden(f"{what} Give the bot's account write access.")
        return None

    def pull(self, id: str | int) -> str:
        return f"{self.repo}/pullrequests/{id}"

    async def repository(self) -> Json:
        try:
            return dict(await self.get(self.repo))
        except Missing:
            raise Missing(
                f"The bot sees no repository at {self.address.repo_url}. "
                "Check repo.url, and give the bot's account write access."
            ) from None

    async def pages(
        self, path: str, length: int = 50, /, **params: Any
    ) -> list[tuple[httpx.Response, list[Json]]]:
        pages, followed = [], set()
        reply = await self.fetch(path, **params, pagelen=length)
        while True:
            body = self.parsed(reply)
            pages.append((reply, body["values"]))
            if not (onward := body.get("next")):
                return pages
            # The token must go to no other host.
            if onward in followed or not onward.startswith(f"{self.address.api}/"):
                raise Unavailable(f"Bitbucket's pages of {path} do not lead to a last one.")
            followed.add(onward)
            reply = await self.fetch(onward)

    async def all(self, path: str, length: int = 50, /, **params: Any) -> list[Json]:
        return [item for _, items in await self.pages(path, length, **params) for item in items]

    async def for_admins(self, path: str) -> list[Json] | None:
        """A list that only the repository's administrators may read. None for anyone else."""
        try:
            return await self.all(path, 100)
        except Forbidden:
            return None

    async def tail(self, path: str, limit: int) -> bytes:
        async with self.stream(path, headers={"Range": f"bytes=-{limit}"}) as reply:
            return await tail(reply, limit)

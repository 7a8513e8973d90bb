"""Requests to Jira's REST API, on Cloud and on Data Center."""

import asyncio
import base64
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from boards.budget import Budget
from boards.http import Http, Json, clock_of
from boards.jira.address import Address
from policies.errors import Denied, Missing, Refused, ServiceError, Unavailable
from policies.trust import APP, GUEST

PAGE_SIZE = 100
SCOPES = (
    "read:jira-work",
    "write:jira-work",
    "read:jira-user",
    "read:board-scope.admin:jira-software",
    "read:project:jira",
)


@dataclass(frozen=True)
class Account:
    token: str = field(repr=False)
    email: str | None
    """Cloud needs it, and Data Center does not."""
    gateway: str
    """Where Cloud takes scoped tokens."""


def login(user: Json | None) -> str:
    """Never a person's display name, which anyone can choose."""
    if not user:
        return APP + "anonymous"
    if user.get("accountType") == "app":
        return APP + str(user["displayName"]).lower()
    prefix = GUEST if user.get("accountType") == "customer" else ""
    return prefix + account_id(user).lower()


def account_id(user: Json) -> str:
    return str(user.get("accountId") or user["name"])


def moment(item: Json, name: str = "created") -> datetime:
    return datetime.fromisoformat(item[name])


class Api(Http):
    service = "Jira"

    def __init__(self, address: Address, account: Account, budget: Budget) -> None:
        basic = base64.b64encode(f"{account.email}:{account.token}".encode()).decode()
        headers = {
            "Authorization": f"Basic {basic}" if address.cloud else f"Bearer {account.token}",
            "X-Atlassian-Token": "no-check",  # Uploads are refused without it.
        }
        super().__init__(address.site, headers, "board.url", budget)
        self.address = address
        self.rest = f"/rest/api/{3 if address.cloud else 2}"
        self.time = datetime.now(UTC)
        """Jira's own, at its last reply."""
        self._gateway = account.gateway.rstrip("/")
        self._root = None if address.cloud else address.site
        self._choosing = asyncio.Lock()
        self._user: Json | None = None

    def said(self, body: Any) -> str:
        fields = (f"{name}: {text}" for name, text in body.get("errors", {}).items())
        return " ".join([*body.get("errorMessages", ()), *fields]) or body["message"]

    def objection(self, reply: httpx.Response, what: str) -> ServiceError | None:
        status = reply.status_code
        if status == 401 and "scope" in what.partition(": ")[2]:
            return Denied(f"{what} Make a JIRA_TOKEN with these scopes: {', '.join(SCOPES)}.")
        # After a failed sign-in Jira answers as to a visitor, for whom every board is empty.
        reason = reply.headers.get("x-seraph-loginreason", "")
        failed = "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason
        if failed or status == 401 or reply.headers.get("x-ausername") == "anonymous":
            names = "JIRA_EMAIL and JIRA_TOKEN" if self.address.cloud else "JIRA_TOKEN"
            return Denied(
                f"Jira does not accept {names}. Tokens expire: make a new one in the bot's "
                "account, and restart the worker."
            )
        if status == 403 and reply.request.method == "GET" and "/issue/" in reply.request.url.path:
            return Missing(what)  # One issue may be hidden while the board is not.
        if status == 403 and reply.request.method == "GET":
            return Denied(f"{what} Give the bot's account access to the project and its board.")
        if status == 409:  # Someone else was changing the card.
            return Unavailable(what)
        return None

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        reply = await super().send(method, await self.root() + path, **options)
        with suppress(KeyError, ValueError):
            self.time = clock_of(reply)
        return reply

    async def root(self) -> str:
        """A scoped token works only at Atlassian's gateway, and does not show that it is one."""
        async with self._choosing:
            if self._root is None:
                self._root = await self._root_that_accepts_the_token()
        return self._root

    async def user(self, afresh: bool = False) -> Json:
        if afresh or self._user is None:
            try:
                self._user = await self.get(f"{self.rest}/myself")
            except Missing:
                raise Missing(f"{self.address.site} is not a Jira. Check board.url.") from None
        return self._user

    async def me(self) -> str:
        return login(await self.user())

    def issue(self, key: str) -> str:
        return f"{self.rest}/issue/{quote(key, safe='')}"

    def link(self, key: str) -> str:
        return f"{self.address.site}/browse/{key}"

    async def all(self, path: str, name: str, **params: Any) -> list[Json]:
        """A list that pages by offset. Jira may send shorter pages than it is asked for."""
        items: list[Json] = []
        while True:
            page = await self.get(path, **params, **({"startAt": len(items)} if items else {}))
            items += page[name]
            if not page[name] or len(items) >= page["total"]:
                return items

    async def search(self, jql: str, **params: str) -> list[Json]:
        asked = {"jql": jql, "maxResults": PAGE_SIZE, **params}
        try:
            if self.address.cloud:
                return await self._search_by_token(asked)
            return await self.all(f"{self.rest}/search", "issues", **asked)
        except Refused as error:
            await self.user(afresh=True)
            raise Refused(f"{error} Check board.filter, and the board's own filter.") from None

    async def is_public(self, project: str) -> bool:
        url = f"{self.address.site}{self.rest}/project/{quote(project, safe='')}"
        reply = await super().send("GET", url, auth=_as_visitor)
        if reply.is_server_error:
            raise Unavailable(f"Jira answered {reply.status_code} about the project {project}.")
        return reply.is_success and "json" in reply.headers.get("content-type", "")

    async def _search_by_token(self, asked: Json) -> list[Json]:
        issues: list[Json] = []
        tokens: set[str] = set()
        while True:
            page = await self.get(f"{self.rest}/search/jql", **asked)
            issues += page["issues"]
            token = page.get("nextPageToken")
            if page.get("isLast") or not token:
                return issues
            if token in tokens:
                raise Unavailable("Jira's search sent the same page twice.")
            tokens.add(token)
            asked = asked | {"nextPageToken": token}

    async def _root_that_accepts_the_token(self) -> str:
        site, myself = self.address.site, f"{self.rest}/myself"
        reply = await super().send("GET", site + myself)
        if reply.status_code == 401:
            tenant = await super().send("GET", f"{site}/_edge/tenant_info", auth=_as_visitor)
            if tenant.is_server_error:
                self.checked(tenant)
            with suppress(ValueError, KeyError):
                root = f"{self._gateway}/ex/jira/{quote(tenant.json()['cloudId'], safe='')}"
                self.checked(await super().send("GET", root + myself))
                return root
        self.checked(reply)
        return site


def _as_visitor(request: httpx.Request) -> httpx.Request:
    for name in ("authorization", "cookie"):
        request.headers.pop(name, None)
    return request

"""Accounts. Anyone can take any nickname, so only the account id says who someone is."""

import re

from boards.bitbucket.api import Api
from boards.http import Json
from policies.trust import Access


def login(account: Json | None) -> str:
    """Empty for an app or an access token, which is no person."""
    is_person = account and account.get("type") == "user"
    return str(account.get("account_id") or "").lower() if account and is_person else ""


class People:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._user: Json | None = None
        self.names: dict[str, str] = {}
        """By login, for those seen so far. Fit to be put into Markdown."""

    async def user(self) -> Json:
        if self._user is None:
            self._user = await self._api.get("/user")
            self.meet(self._user)
        return self._user

    async def me(self) -> str:
        return login(await self.user())

    async def handle(self) -> str:
        """The bot's name as one word, which is how a mention of it is handed on."""
        return re.sub(r"\W+", "-", (await self.user())["nickname"]).strip("-") or "bot"

    def meet(self, account: Json | None) -> str:
        """Returns the login."""
        if account and (who := login(account)):
            name = " ".join(re.findall(r"[^\W_]+(?:['-][^\W_]+)*", account["display_name"]))
            self.names[who] = name or who
        return login(account)

    async def access(self) -> Access:
        address = self._api.address
        repository = await self._api.repository()
        path = f"/workspaces/{address.workspace}/permissions/repositories/{address.slug}"
        rights = {
            self.meet(each["user"]): each["permission"]
            for each in await self._api.for_admins(path) or ()
            if login(each["user"])
        }
        return Access(
            private=repository["is_private"],
            owners=frozenset(who for who, right in rights.items() if right in ("write", "admin")),
            collaborators=frozenset(who for who, right in rights.items() if right != "none"),
        )

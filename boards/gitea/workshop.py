"""Finding and making boards and columns: through REST where Gitea offers it, else as a browser."""

import re
from dataclasses import dataclass
from typing import Protocol

from selectolax.lexbor import LexborHTMLParser

from boards.gitea.api import Api
from boards.gitea.projects import titled_columns
from boards.gitea.web import Web
from policies.errors import Missing


@dataclass(frozen=True)
class Heading:
    id: str
    title: str
    default: bool


class Workshop(Protocol):
    async def boards(self) -> list[int]:
        """The open ones."""

    async def add_board(self, title: str) -> None: ...

    async def columns(self, board: int) -> list[Heading]: ...

    async def add_column(self, board: int, title: str) -> None: ...

    async def make_default(self, board: int, column: str) -> None: ...


async def open_workshop(api: Api, web: Web) -> Workshop:
    address = api.address
    scope = api.repo if address.board_repo else f"/orgs/{address.board_owner}"
    try:
        await api.fetch(f"{scope}/projects")
    except Missing:
        return _Browser(web, address.board_path.rpartition("/")[0], await api.is_forgejo())
    return _Rest(api, f"{scope}/projects")


@dataclass(frozen=True)
class _Rest:
    api: Api
    path: str

    async def boards(self) -> list[int]:
        return [board["id"] for board in await self.api.all(self.path, state="open")]

    async def add_board(self, title: str) -> None:
        await self.api.write("POST", self.path, {"title": title})

    async def columns(self, board: int) -> list[Heading]:
        found = await self.api.all(f"{self.path}/{board}/columns")
        return [Heading(str(each["id"]), each["title"], each["default"]) for each in found]

    async def add_column(self, board: int, title: str) -> None:
        await self.api.write("POST", f"{self.path}/{board}/columns", {"title": title})

    async def make_default(self, board: int, column: str) -> None:
        await self.api.write("POST", f"{self.path}/{board}/columns/{column}/default")


@dataclass(frozen=True)
class _Browser:
    web: Web
    path: str
    forgejo: bool

    async def boards(self) -> list[int]:
        page = await self._page(self.path)
        link = re.compile(rf".*{re.escape(self.path)}/(\d+)", re.IGNORECASE)
        found = (link.fullmatch(a.attributes["href"] or "") for a in page.css("a[href]"))
        return sorted({int(each[1]) for each in found if each})

    async def add_board(self, title: str) -> None:
        form = {"title": title, "template_type": 0, "card_type": 0}
        await self.web.submit(f"{self.path}/new", form)

    async def columns(self, board: int) -> list[Heading]:
        return [
            # The other columns offer to become the default.
            Heading(id, title, default=not column.css_first('[data-url$="/default"]'))
            for id, title, column in titled_columns(await self._page(f"{self.path}/{board}"))
        ]

    async def add_column(self, board: int, title: str) -> None:
        route = "" if self.forgejo else "/columns/new"
        await self.web.post(f"{self.path}/{board}{route}", data={"title": title})

    async def make_default(self, board: int, column: str) -> None:
        await self.web.post(f"{self.path}/{board}/{column}/default")

    async def _page(self, path: str) -> LexborHTMLParser:
        try:
            return LexborHTMLParser((await self.web.page(path)).text)
        except Missing:
            raise Missing(
                f"The bot sees nothing at {path}. Check the address, turn on Projects in the "
                "repository's settings, and give the bot write access to them."
            ) from None

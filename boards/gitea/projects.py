"""A project's columns and cards: through REST where Gitea offers it, else as a browser does."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Protocol

from selectolax.lexbor import LexborHTMLParser, LexborNode

from boards.columns import column_key, match_columns
from boards.gitea.api import Api, Json, login
from boards.gitea.labels import ColumnLabels, LabelProject, Layout, Moved
from boards.gitea.web import Web
from policies.cards import Column
from policies.errors import Denied, Missing, ServiceError, Unavailable

UNKNOWN_MOVER = "someone with write access"
LARGE_BOARD = 100
"""With fewer cards, the board's page costs no more than a card's own."""
_MOVED = re.compile(r"\s*moved this to (.+) in\s+on\s*")
_CARD_LINK = re.compile(r"/([^/]+/[^/]+)/(issues|pulls)/(\d+)$")


class Project(Protocol):
    async def layout(self) -> Layout: ...

    async def moves(self, issue: Json, timeline: list[Json]) -> list[Moved]:
        """Oldest first."""

    async def column(self, issue: Json, move: Moved | None, seen: Column | None) -> Column | None:
        """Where its last move put it. None if that is best left to `layout`.

        `seen` is set if the last layout came after that move.
        """

    async def move(self, issue: Json, to: Column) -> None: ...

    async def resume(self, issue: Json, to: Column) -> None:
        """Complete a move of several requests, if it was cut short."""

    async def add(self, issue: Json) -> None:
        """To the default column."""


async def open_project(api: Api, web: Web, names: Mapping[Column, str]) -> Project:
    address = api.address
    if not address.board_id:
        return LabelProject(api, names)
    if await api.is_forgejo():
        return ForgejoProject(api, web, names)
    scope = api.repo if address.board_repo else f"/orgs/{address.board_owner}"
    try:
        await api.fetch(f"{scope}/projects")
    except Missing:
        return WebProject(api, web, names)
    return RestProject(api, f"{scope}/projects/{address.board_id}", names)


def titled_columns(page: LexborHTMLParser) -> Iterator[tuple[str, str, LexborNode]]:
    """The id, title and markup of each column of a board that the bot may write."""
    # The first is Gitea's own spelling, and the second is Forgejo's.
    read_only = '[data-project-borad-writable="false"], #project-board > .board:not(.sortable)'
    if page.css_first(read_only):
        raise Denied("The bot may only read the board. Give it write access to projects.")
    for column in page.css(".project-column[data-id]"):
        if title := column.css_first(".project-column-title-text, .project-column-title-label"):
            yield column.attributes["data-id"] or "", title.text(strip=True), column


def _issues(column: LexborNode) -> list[tuple[str, str]]:
    """A card that is left out would count as taken off the board."""
    links = column.css(".issue-card a.issue-card-title[href]")
    found = [m for link in links if (m := _CARD_LINK.search(link.attributes["href"] or ""))]
    if len(found) != len(column.css(":is(.issue-card, [data-issue])")):
        raise Unavailable("The board's page has cards that the worker cannot read.")
    return [(link[1], link[3]) for link in found if link[2] == "issues"]


def _whole(text: str) -> LexborHTMLParser:
    """An error halfway through a page ends it, or puts the error's page inside it."""
    if "</html>" not in text or text.count("<!DOCTYPE") > 1:
        raise Unavailable("The board's page broke off.")
    return LexborHTMLParser(text)


def _no_board(api: Api) -> Missing:
    return Missing(
        f"The bot sees no board at {api.address.root}{api.address.board_path}. "
        "Check board.url, and give the bot write access to projects."
    )


class _Recorded:
    """Gitea records each move as an event, which names the mover but not the columns."""

    _api: Api

    async def moves(self, issue: Json, timeline: list[Json]) -> list[Moved]:
        """Being put on the board counts as a move. An issue may be on other boards too."""
        board = self._api.address.board_id
        return [
            Moved(event["id"], login(event["user"]))
            for event in timeline
            if (event["type"] == "project_board" and event["project_id"] in (0, board))
            or (
                event["type"] == "project"
                and board in (event["project_id"], event["old_project_id"])
            )
        ]

    async def resume(self, issue: Json, to: Column) -> None:
        pass


class WebProject(_Recorded):
    def __init__(self, api: Api, web: Web, names: Mapping[Column, str]) -> None:
        self._api, self._web, self._names = api, web, names
        self._path = api.address.board_path
        self._ids: dict[Column, str] = {}
        self._titles: dict[str, Column] = {}
        self._is_large = False
        self._destinations: dict[int, Column | None] = {}

    async def layout(self) -> Layout:
        page = await self._page()
        found = list(titled_columns(page))
        columns = {id: column for id, _, column in found}
        self._ids = match_columns(self._names, ((id, title) for id, title, _ in found))
        parts = {id: column for column, id in self._ids.items()}
        self._titles = {column_key(title): parts.get(id, Column.OTHER) for id, title, _ in found}
        self._is_large, self._destinations = len(page.css(".issue-card")) >= LARGE_BOARD, {}
        return {column: _issues(columns[id]) for column, id in self._ids.items()}

    async def column(self, issue: Json, move: Moved | None, seen: Column | None) -> Column | None:
        if seen or not (move and self._is_large) or move.by == await self._api.me():
            return seen
        if move.event not in self._destinations:
            with suppress(ServiceError):
                self._destinations[move.event] = await self._destination(issue, move)
        return self._destinations.get(move.event)

    async def _destination(self, issue: Json, move: Moved) -> Column | None:
        """Unlike the API, the issue's own page names the column, if only in a sentence."""
        path = f"/{self._api.address.repo}/issues/{issue['number']}?lang=en-US"
        page = LexborHTMLParser((await self._web.page(path)).text)
        link = page.css_first(f'#issuecomment-{move.event} a[href$="{self._path}" i]')
        said = _MOVED.fullmatch(link.parent.text(deep=False)) if link and link.parent else None
        return self._titles.get(column_key(said[1])) if said else None

    async def _page(self) -> LexborHTMLParser:
        address = self._api.address
        own_card = f'a[href*="/{address.repo}/issues/" i]'
        for _ in range(2):  # The first card may arrive between the two pages.
            try:
                page = _whole((await self._web.page(self._path)).text)
            except Missing:
                raise _no_board(self._api) from None
            if address.board_repo or page.css_first(f".issue-card {own_card}"):
                return page
            # An organisation's board silently leaves out the cards that the bot's teams cannot see.
            listed = await self._web.page(f"/{address.repo}/issues?project={address.board_id}")
            if not LexborHTMLParser(listed.text).css_first(f"#issue-list {own_card}"):
                return page
        raise Denied(
            f"The board hides the cards of {address.repo} from the bot. "
            "Add that repository to a team that the bot is in."
        )

    async def move(self, issue: Json, to: Column) -> None:
        if not self._ids:
            await self.layout()
        # One card only: a whole column would pull back cards that people moved meanwhile.
        body = {"issues": [{"issueID": issue["id"], "sorting": int(time.time())}]}
        await self._web.post(f"{self._path}/{self._ids[to]}/move", json=body)

    async def add(self, issue: Json) -> None:
        form = {"issue_ids": issue["id"], "id": self._api.address.board_id}
        await self._web.post(f"/{self._api.address.repo}/issues/projects", data=form)


class ForgejoProject(WebProject):
    """Forgejo records no move, so the bot notes its own in a label.

    A card that is not in the column which that label names was moved by someone else.
    """

    def __init__(self, api: Api, web: Web, names: Mapping[Column, str]) -> None:
        super().__init__(api, web, names)
        self._labels = ColumnLabels(api, names)

    async def moves(self, issue: Json, timeline: list[Json]) -> list[Moved]:
        notes = (each for each in self._labels.events(timeline) if each["body"])  # Not removals.
        moves = [Moved(each["id"], login(each["user"])) for each in notes]
        column, noted = await self._column(issue), self._labels.of(issue)
        if column is not noted or (moves and column is Column.OTHER):
            stale = noted not in (column, Column.OTHER)
            moves.append(Moved(moves[-1].event if moves else 0, UNKNOWN_MOVER, column, stale))
        return moves

    async def column(self, issue: Json, move: Moved | None, seen: Column | None) -> Column | None:
        return None

    async def move(self, issue: Json, to: Column) -> None:
        await super().move(issue, to)
        await self._labels.put(issue, to)

    async def resume(self, issue: Json, to: Column) -> None:
        if await self._column(issue) is to:
            await self._labels.put(issue, to)

    async def add(self, issue: Json) -> None:
        """Unless it is on the board: that is the one thing that Forgejo does record."""
        if not await super().moves(issue, await self._api.timeline(issue["number"])):
            await super().add(issue)

    async def _column(self, issue: Json) -> Column:
        wanted = self._api.address.repo.lower(), str(issue["number"])
        for column, cards in (await self.layout()).items():
            if any((repo.lower(), number) == wanted for repo, number in cards):
                return column
        return Column.OTHER


class RestProject(_Recorded):
    def __init__(self, api: Api, path: str, names: Mapping[Column, str]) -> None:
        self._api, self._path, self._names = api, path, names

    async def layout(self) -> Layout:
        return {column: await self._issues(id) for column, id in (await self._ids()).items()}

    async def column(self, issue: Json, move: Moved | None, seen: Column | None) -> Column | None:
        """Only a drop into Ai is worth a search."""
        if seen or move is None or move.by == await self._api.me():
            return seen
        waiting = await self._issues((await self._ids())[Column.AI])
        own = issue["repository"]["full_name"], str(issue["number"])
        return Column.AI if own in waiting else None

    async def _issues(self, column: str) -> list[tuple[str, str]]:
        issues = await self._api.all(f"{self._path}/columns/{column}/issues")
        cards = (issue for issue in issues if not issue["pull_request"])
        return [(card["repository"]["full_name"], str(card["number"])) for card in cards]

    async def move(self, issue: Json, to: Column) -> None:
        body = {"column_id": int((await self._ids())[to])}
        await self._api.write("POST", f"{self._path}/issues/{issue['id']}/move", body)

    async def add(self, issue: Json) -> None:
        for column in await self._columns():
            if column["default"]:
                path = f"{self._path}/columns/{column['id']}/issues/{issue['id']}"
                await self._api.write("POST", path)

    async def _columns(self) -> list[Json]:
        try:
            return await self._api.all(f"{self._path}/columns")
        except Missing:
            raise _no_board(self._api) from None

    async def _ids(self) -> dict[Column, str]:
        columns = await self._columns()
        return match_columns(self._names, ((str(c["id"]), c["title"]) for c in columns))

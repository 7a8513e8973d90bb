"""A board's configuration: which cards are on it, in which order, and each column's statuses."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from boards.columns import match_columns
from boards.http import Json
from boards.jira.api import Api
from policies.cards import Column
from policies.errors import Missing

ACTIVE = (Column.AI, Column.IN_PROGRESS, Column.QUESTIONS, Column.TESTING)


@dataclass(frozen=True)
class Options:
    """What the settings say."""

    repo: str
    columns: Mapping[Column, str]
    filter: str | None = None
    blocking_link: str = "Blocks"
    via: tuple[str, ...] = ()
    poll_seconds: float = 0


@dataclass(frozen=True)
class Layout:
    scope: str
    """JQL for this worker's cards."""
    order: str
    statuses: Mapping[Column, tuple[str, ...]]
    """By id, since projects give one name to different statuses."""
    project: str
    """The board's own project. Empty if it has none."""

    def column(self, status: str) -> Column:
        return next((c for c, ids in self.statuses.items() if status in ids), Column.OTHER)

    def is_open(self, status: Json) -> bool:
        """The column decides: workflows often call a status done that still waits for review."""
        column = self.column(status["id"])
        if column is Column.OTHER:
            return bool(status["statusCategory"]["key"] != "done")
        return column is not Column.DONE


async def configuration(api: Api) -> Json:
    await api.user()
    try:
        return dict(await api.get(f"/rest/agile/1.0/board/{api.address.board}/configuration"))
    except Missing:
        raise Missing(
            f"The bot sees no board {api.address.board} at {api.address.site}. "
            "Check board.url, and share the board and its filter with the bot."
        ) from None


async def read_layout(api: Api, options: Options) -> Layout:
    board = await configuration(api)
    columns = {str(n): each for n, each in enumerate(board["columnConfig"]["columns"])}
    matched = match_columns(options.columns, ((n, each["name"]) for n, each in columns.items()))
    statuses = {
        column: tuple(status["id"] for status in columns[n].get("statuses", ()))
        for column, n in matched.items()
    }
    for column, ids in statuses.items():
        if not ids:
            raise Missing(
                f"The column {options.columns[column]!r} has no status, so no card can be in it. "
                "Give it one in the board's settings."
            )
    queries = (board.get("subQuery", {}).get("query"), options.filter)
    narrower = (f"({text})" for query in queries if (text := _unordered(query or "")))
    rank = board.get("ranking", {}).get("rankCustomFieldId")
    return Layout(
        scope=" AND ".join([f"filter = {board['filter']['id']}", *narrower]),
        order=f"cf[{rank}]" if rank else "created",
        statuses=statuses,
        project=own_project(api, board),
    )


def own_project(api: Api, board: Json) -> str:
    return api.address.project or str(board.get("location", {}).get("key", ""))


def _unordered(jql: str) -> str:
    """A query that is copied from Jira ends in its order, which cannot stand in brackets."""
    quoted_or_order = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\border\s+by\s.*"""
    return re.sub(quoted_or_order, r"\1", jql, flags=re.IGNORECASE | re.DOTALL).strip()

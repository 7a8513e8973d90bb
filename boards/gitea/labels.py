"""Columns as one exclusive set of labels, which need only a token."""

from collections.abc import Mapping
from typing import NamedTuple

from boards.columns import column_key
from boards.gitea.api import Api, Json, login
from policies.cards import Column
from policies.errors import Missing
from policies.pulls import URGENT
from policies.trust import GUEST

SCOPE = "column/"
COLOUR = "#6f42c1"

Layout = dict[Column, list[tuple[str, str]]]
"""Each column's issues from the top, as repository and number."""


class Moved(NamedTuple):
    event: int
    by: str
    then: str = ""
    """Tells apart the moves since that event which left none of their own."""
    stale_mark: bool = False

    @property
    def id(self) -> str:
        return f"{self.event}:{self.then}" if self.then else str(self.event)


class ColumnLabels:
    def __init__(self, api: Api, names: Mapping[Column, str]) -> None:
        self._api = api
        self.names = {column: SCOPE + name for column, name in names.items()}
        self._columns = {column_key(name): column for column, name in self.names.items()}

    def column(self, label: Json) -> Column | None:
        return self._columns.get(column_key(label["name"]))

    def of(self, issue: Json) -> Column:
        return next(filter(None, map(self.column, issue["labels"])), Column.OTHER)

    def events(self, timeline: list[Json]) -> list[Json]:
        labellings = (event for event in timeline if event["type"] == "label" and event["label"])
        return [event for event in labellings if self.column(event["label"])]

    async def existing(self) -> dict[Column, Json]:
        labels = await self._api.all(f"{self._api.repo}/labels")
        return {column: label for label in labels if (column := self.column(label))}

    async def create(self, column: Column) -> Json:
        body = {"name": self.names[column], "color": COLOUR, "exclusive": True}
        return dict(await self._api.write("POST", f"{self._api.repo}/labels", body))

    async def put(self, issue: Json, column: Column) -> None:
        """Being exclusive, it takes the place of the others in one step."""
        label = (await self.existing()).get(column) or await self.create(column)
        path = f"{self._api.repo}/issues/{issue['number']}/labels"
        await self._api.write("POST", path, {"labels": [label["id"]]})

    async def remove(self, issue: Json) -> None:
        path = f"{self._api.repo}/issues/{issue['number']}/labels"
        for label in filter(self.column, issue["labels"]):
            await self._api.write("DELETE", f"{path}/{label['id']}")


class LabelProject:
    def __init__(self, api: Api, names: Mapping[Column, str]) -> None:
        self._api, self._labels = api, ColumnLabels(api, names)
        self._done: set[str] = set()

    async def layout(self) -> Layout:
        """Labels have no order, so the urgent come first, and then the oldest.

        Of the cards in Done, which may be thousands, it has only those that were read.
        """
        api, labels = self._api, await self._labels.existing()
        layout = {Column.DONE: [(api.address.repo, number) for number in self._done]}
        for column, name in self._labels.names.items():
            if not labels.get(column, {}).get("exclusive"):
                raise Missing(
                    f"{api.address.repo} has no exclusive label {name!r}. Run `cardcrew init`, or "
                    f"add it at {api.address.repo_url}/labels and tick Exclusive."
                )
            if column is not Column.DONE:
                asked = {"type": "issues", "state": "all", "labels": labels[column]["name"]}
                found = await api.all(f"{api.repo}/issues", **asked)
                # A name that Gitea does not know matches every issue.
                found = sorted((i for i in found if self._labels.of(i) is column), key=_priority)
                layout[column] = [(api.address.repo, str(issue["number"])) for issue in found]
        return layout

    async def moves(self, issue: Json, timeline: list[Json]) -> list[Moved]:
        self._done.discard(str(issue["number"]))
        if self._labels.of(issue) is Column.DONE:
            self._done.add(str(issue["number"]))
        moves = [Moved(each["id"], login(each["user"])) for each in self._labels.events(timeline)]
        # Anyone can open an issue from a template that carries a label.
        poster = login(issue["user"])
        if {move.by for move in moves} == {poster}:
            able = await self._api.get(f"{self._api.repo}/assignees")
            if poster not in map(login, able):
                return [move._replace(by=GUEST + poster) for move in moves]
        return moves

    async def column(self, issue: Json, move: Moved | None, seen: Column | None) -> Column | None:
        """The issue was read beside its timeline, so its labels may be older than the move."""
        return self._labels.of(await self._api.get(f"{self._api.repo}/issues/{issue['number']}"))

    async def move(self, issue: Json, to: Column) -> None:
        await self._labels.put(issue, to)

    async def resume(self, issue: Json, to: Column) -> None:
        pass

    async def add(self, issue: Json) -> None:
        """An issue without a column's label is in the backlog."""


def _priority(issue: Json) -> tuple[bool, int]:
    return all(label["name"] != URGENT for label in issue["labels"]), issue["number"]

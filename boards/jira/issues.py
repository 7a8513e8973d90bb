"""Reading issues, and giving each a key that outlasts a move to another project."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from boards.http import Json
from boards.jira.api import Api, moment
from boards.jira.layout import Layout, Options, read_layout
from policies.errors import Missing

_FIELDS = "summary,description,status,labels,creator,created,updated,project,attachment,issuelinks"


class Change(NamedTuple):
    id: str
    author: Json | None
    at: datetime
    item: Json


class Sighting(NamedTuple):
    updated: datetime
    status: str


@dataclass(frozen=True)
class Issue:
    key: str
    """The first that it had. Jira still answers to it."""
    id: str
    fields: Json
    history: tuple[Change, ...]
    """Oldest first."""

    def changes(self, *fields: str) -> list[Change]:
        return [change for change in self.history if change.item["field"] in fields]


class Issues:
    def __init__(self, api: Api, options: Options) -> None:
        self._api, self._options = api, options
        self._layout: Layout | None = None
        self._keys: dict[str, str] = {}
        self.sightings: dict[str, Sighting] = {}
        """By key, what reading each issue itself last showed. Search lags behind that."""
        self.projects: set[str] = set()
        """Those that the board's cards were seen in."""

    async def layout(self, afresh: bool = False) -> Layout:
        if afresh or self._layout is None:
            self._layout = await read_layout(self._api, self._options)
        return self._layout

    async def read(self, key: str) -> Issue:
        found = await self._api.get(self._api.issue(key), fields=_FIELDS, expand="changelog")
        issue = await self._with_history(found)
        seen = sighting(issue.fields)
        if seen.updated >= self.sightings.get(issue.key, seen).updated:
            self.sightings[issue.key] = seen
        return issue

    async def comments(self, key: str) -> list[Json]:
        # The list inside an issue may be cut short, and lacks the properties.
        path = f"{self._api.issue(key)}/comment"
        return await self._api.all(path, "comments", expand="properties", orderBy="created")

    async def on_board(self, condition: str, order: str) -> dict[str, Json]:
        """By key, the status and the time of the last change, as far as search knows."""
        jql = f"{(await self.layout()).scope} AND ({condition}) ORDER BY {order} ASC"
        # At first no key is known, and one search with histories saves a request for each card.
        histories = {} if self._keys else {"expand": "changelog"}
        found = await self._api.search(jql, fields="status,updated", **histories)
        self.projects |= {issue["key"].rpartition("-")[0] for issue in found}
        return {await self.key(issue): issue["fields"] for issue in found}

    async def key(self, issue: Json) -> str:
        if known := self._keys.get(issue["id"]):
            return known
        whole = self._with_history(issue) if "changelog" in issue else self.read(issue["id"])
        try:
            return (await whole).key
        except Missing:  # It was deleted a moment ago.
            return str(issue["key"])

    async def _with_history(self, found: Json) -> Issue:
        entries = found["changelog"]["histories"]
        if self._api.address.cloud and len(entries) < found["changelog"]["total"]:
            entries = await self._api.all(f"{self._api.issue(found['id'])}/changelog", "values")
        # Ids alone do not give the order, since each node of a cluster counts by itself.
        history = tuple(
            Change(entry["id"], entry.get("author"), moment(entry), item)
            for entry in sorted(entries, key=lambda entry: (moment(entry), int(entry["id"])))
            for item in entry["items"]
        )
        earlier = (change.item["fromString"] for change in history if change.item["field"] == "Key")
        key = self._keys.setdefault(found["id"], next(earlier, found["key"]))
        return Issue(key, found["id"], found["fields"], history)


def sighting(fields: Json) -> Sighting:
    return Sighting(moment(fields, "updated"), fields["status"]["id"])

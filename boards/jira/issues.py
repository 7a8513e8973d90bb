"""Reading issues, and giving each a key that outlasts a move to another project."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from boards.http import Json
from boards.jira.api import Api, login, moment
from boards.jira.layout import Layout, Options, read_layout
from policies.cards import Column
from policies.errors import Missing
from policies.trust import APP, GUEST

VISIBILITY_KEPT = timedelta(minutes=1)
_LISTED = "status,updated,creator,summary"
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
    handed_over: datetime
    """When it last entered Ai, or else when it was created."""
    exposed: bool
    """Outsiders can write here: visitors see its project, or that is a service desk."""
    me: str

    def login(self, user: Json | None) -> str:
        name = login(user)
        is_guest = self.exposed and name != self.me and not name.startswith((APP, GUEST))
        return GUEST + name if is_guest else name

    def changes(self, *fields: str) -> list[Change]:
        return [change for change in self.history if change.item["field"] in fields]


class Issues:
    def __init__(self, api: Api, options: Options) -> None:
        self._api, self._options = api, options
        self._layout: Layout | None = None
        self._keys: dict[str, str] = {}
        self._public: dict[str, tuple[datetime, bool]] = {}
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
        fields, history, layout = found["fields"], await self._history(found), await self.layout()
        moves = (change for change in history if change.item["field"] == "status")
        arrivals = [move.at for move in moves if layout.column(move.item["to"]) is Column.AI]
        issue = Issue(
            self._first_key(found, history),
            found["id"],
            fields,
            history,
            max(arrivals, default=moment(fields)),
            await self.is_exposed(fields["project"]),
            await self._api.me(),
        )
        seen = sighting(issue.fields)
        if seen.updated >= self.sightings.get(issue.key, seen).updated:
            self.sightings[issue.key] = seen
        return issue

    async def comments(self, key: str) -> list[Json]:
        # The list inside an issue may be cut short, and lacks the properties.
        path = f"{self._api.issue(key)}/comment"
        return await self._api.all(path, "comments", expand="properties", orderBy="created")

    async def is_exposed(self, project: Json) -> bool:
        key = project["key"]
        if key not in self._public or self._api.time - self._public[key][0] > VISIBILITY_KEPT:
            self._public[key] = self._api.time, await self._api.is_public(key)
        return self._public[key][1] or project.get("projectTypeKey") == "service_desk"

    async def on_board(self, condition: str, order: str, with_own: bool = False) -> dict[str, Json]:
        """By key, the status and the time of the last change, as far as search knows.

        `with_own` adds the cards that this worker created, which no filter is written for.
        """
        scope, me = (await self.layout()).scope, await self._api.me()
        scope = f"({scope} OR creator = currentUser())" if with_own else scope
        # At first no key is known, and one search with histories saves a request for each card.
        histories = {} if self._keys else {"expand": "changelog"}
        jql, found = f"{scope} AND ({condition}) ORDER BY {order} ASC", dict[str, Json]()
        for issue in await self._api.search(jql, fields=_LISTED, **histories):
            fields = issue["fields"]
            if login(fields.get("creator")) != me or fields["summary"].endswith(self.own_suffix):
                self.projects.add(issue["key"].rpartition("-")[0])
                found[await self.key(issue)] = fields
        return found

    @property
    def own_suffix(self) -> str:
        """Ends the titles of this worker's own cards, as several may share board and account."""
        return f": {self._options.repo}"

    async def key(self, issue: Json) -> str:
        if known := self._keys.get(issue["id"]):
            return known
        try:
            if "changelog" in issue:
                return self._first_key(issue, await self._history(issue))
            return (await self.read(issue["id"])).key
        except Missing:  # It was deleted a moment ago.
            return str(issue["key"])

    async def _history(self, found: Json) -> tuple[Change, ...]:
        entries = found["changelog"]["histories"]
        if self._api.address.cloud and len(entries) < found["changelog"]["total"]:
            entries = await self._api.all(f"{self._api.issue(found['id'])}/changelog", "values")
        # Ids alone do not give the order, since each node of a cluster counts by itself.
        return tuple(
            Change(entry["id"], entry.get("author"), moment(entry), item)
            for entry in sorted(entries, key=lambda entry: (moment(entry), int(entry["id"])))
            for item in entry["items"]
        )

    def _first_key(self, found: Json, history: tuple[Change, ...]) -> str:
        earlier = (change.item["fromString"] for change in history if change.item["field"] == "Key")
        return self._keys.setdefault(found["id"], next(earlier, found["key"]))


def sighting(fields: Json) -> Sighting:
    return Sighting(moment(fields, "updated"), fields["status"]["id"])

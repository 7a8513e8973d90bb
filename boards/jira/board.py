"""A Scrum or Kanban board of Jira."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from boards.http import Json
from boards.jira.api import Api, login, moment
from boards.jira.feed import LAG_SECONDS
from boards.jira.issues import Issues, sighting
from boards.jira.layout import ACTIVE, Layout, Options
from boards.jira.messages import messages
from boards.jira.moves import Mover, moves_of
from boards.jira.threads import JiraThreads, body_of
from policies.cards import Card, Column, Dependency, Place
from policies.errors import Refused, Unavailable
from policies.writes import CreateCard, Done, LogTime, Move, Stamp

CREATION_LAG = timedelta(minutes=2)
_CLOCK_SLACK = timedelta(minutes=5)
_CREATION = "0"
"""The move of a card that has never left its first column."""


class JiraBoard:
    def __init__(self, api: Api, issues: Issues, threads: JiraThreads, options: Options) -> None:
        self._api, self._issues, self._options = api, issues, options
        self._mover = Mover(api, issues, options)
        self._created: dict[str, Done] = {}
        self.threads = threads

    async def cards(self) -> Mapping[str, Place]:
        """Of the cards in Done, which may be thousands, only those that were lately seen."""
        layout = await self._issues.layout(afresh=True)
        active = ", ".join(id for column in ACTIVE for id in layout.statuses[column])
        # Search may still list a card under its old status, so fresh changes come too.
        condition = f"status in ({active}) OR updated >= -{LAG_SECONDS // 60}m"
        found = await self._issues.on_board(condition, layout.order)
        if not found:  # Lost access looks the same.
            await self.threads.require_access()
        read = self._issues.sightings
        columns = {k: Column.DONE for k in read if layout.column(read[k].status) is Column.DONE}
        for key, fields in found.items():
            listed = sighting(fields)
            latest = max(read.get(key, listed), listed, key=lambda seen: seen.updated)
            columns[key] = layout.column(latest.status)
        places, above = {}, Counter[Column]()
        for key, column in columns.items():
            if column is not Column.OTHER:
                places[key] = Place(column, above[column])
                above[column] += 1
        return places

    async def card(self, key: str) -> Card:
        layout, me = await self._issues.layout(), await self._api.user()
        issue, comments = await asyncio.gather(self._issues.read(key), self._issues.comments(key))
        moves = moves_of(issue, layout)
        return Card(
            key,
            messages(self._api, key, issue, comments, me)[0],
            open=layout.is_open(issue.fields["status"]),
            move=moves[-1].id if moves else _CREATION,
            moved_by=login(moves[-1].author if moves else issue.fields.get("creator")),
            reopenings=sum(layout.column(move.item["from"]) is Column.DONE for move in moves),
            dependencies=await self._dependencies(issue.fields.get("issuelinks") or [], layout),
            labels=frozenset(issue.fields.get("labels") or ()),
        )

    async def create(self, title: str, text: str) -> Done:
        if earlier := await self._earlier(title):
            return earlier
        project = await self._api.get(f"{self._api.rest}/project/{await self._project()}")
        kinds = [kind for kind in project["issueTypes"] if not kind["subtask"]]
        kind = min(kinds, key=lambda kind: (kind["name"] != "Task", kind["name"] == "Epic"))
        fields = {
            "project": {"id": project["id"]},
            "issuetype": {"id": kind["id"]},
            "summary": self._summary(title),
            "description": body_of(self._api, text),
        }
        made = await self._api.write("POST", f"{self._api.rest}/issue", {"fields": fields})
        self._created[title] = Done(made["key"], self._api.link(made["key"]))
        return self._created[title]

    async def describe(self, key: str, text: str) -> None:
        body = {"fields": {"description": body_of(self._api, text)}}
        await self._api.write("PUT", self._api.issue(key), body)

    async def move(self, key: str, to: Column) -> None:
        await self._mover.move(key, to)

    async def close(self, key: str) -> None:
        await self._mover.move(key, Column.DONE)

    async def log_time(self, key: str, seconds: int) -> None:
        started = self._api.time - timedelta(seconds=seconds)
        body = {"started": f"{started:%Y-%m-%dT%H:%M:%S.000%z}", "timeSpentSeconds": seconds}
        quietly = {"notifyUsers": "false"} if self._api.address.cloud else {}
        path = f"{self._api.issue(key)}/worklog"
        await self._api.write("POST", path, body, adjustEstimate="leave", **quietly)

    async def find(self, write: CreateCard | Move | LogTime, stamp: Stamp) -> Done | None:
        match write:
            case CreateCard(title):
                earlier = await self._earlier(title)
                if not earlier and datetime.now(UTC) < stamp.at + CREATION_LAG:
                    raise Unavailable("Jira's search may not yet show the card that was created.")
                return earlier
            case Move():
                return Done() if await self._was_moved(write) else None
            case LogTime(card, seconds):
                me = await self._api.me()
                entries = await self._api.all(f"{self._api.issue(card)}/worklog", "worklogs")
                found = any(
                    (login(entry.get("author")), entry["timeSpentSeconds"]) == (me, seconds)
                    and moment(entry) >= stamp.at - _CLOCK_SLACK
                    for entry in entries
                )
                return Done() if found else None

    async def _was_moved(self, move: Move) -> bool:
        issue, me = await self._issues.read(move.card), await self._api.me()
        moves = moves_of(issue, await self._issues.layout())
        start = next((n + 1 for n, each in enumerate(moves) if each.id == move.origin.move), 0)
        own = [login(each.author) == me for each in moves[start:]]
        if own and all(own) and self._mover.is_on_the_way(issue):  # It was cut short on a detour.
            await self._mover.move(move.card, move.to)
        return any(own)

    async def _dependencies(self, links: list[Json], layout: Layout) -> tuple[Dependency, ...]:
        # Each end of a link shows only the other, and the inward one is the blocker.
        blockers = [
            link["inwardIssue"]
            for link in links
            if link["type"]["name"].casefold() == self._options.blocking_link.casefold()
            and "inwardIssue" in link
        ]
        return tuple(
            [
                Dependency(
                    await self._issues.key(each),
                    layout.is_open(each["fields"]["status"]),
                    self._api.link(each["key"]),
                )
                for each in blockers
            ]
        )

    async def _project(self) -> str:
        layout = await self._issues.layout()
        if not (project := layout.project or min(self._issues.projects, default="")):
            raise Refused("The board names no project. Add &projectKey=KEY to board.url.")
        return project

    def _summary(self, title: str) -> str:
        """Several workers may share the board and the account."""
        return f"{title}: {self._options.repo}"

    async def _earlier(self, title: str) -> Done | None:
        if known := self._created.pop(title, None):
            return known
        jql = f'project = "{await self._project()}" AND creator = currentUser() ORDER BY created'
        for issue in await self._api.search(jql, fields="summary"):
            if issue["fields"]["summary"] == self._summary(title):
                key = await self._issues.key(issue)
                return Done(key, self._api.link(key))
        return None

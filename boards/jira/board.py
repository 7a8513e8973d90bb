"""A Scrum or Kanban board of Jira."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from boards.http import Json
from boards.jira.api import Api, login, moment
from boards.jira.feed import LAG_SECONDS
from boards.jira.issues import Issues, sighting
from boards.jira.layout import ACTIVE, Layout, Options, configuration, own_project
from boards.jira.messages import messages
from boards.jira.moves import Mover, moves_of
from boards.jira.threads import JiraThreads, body_of
from policies.cards import Card, Column, Dependency, Place
from policies.errors import Refused, Unavailable
from policies.writes import CreateCard, Done, LogTime, Move, Stamp

_CLOCK_SLACK = timedelta(minutes=5)
_WORDING = ("summary", "description", "Attachment")
_CREATION = "0"
"""The move of a card that has never left its first column."""


class JiraBoard:
    announces_moves = True

    def __init__(self, api: Api, issues: Issues, threads: JiraThreads, options: Options) -> None:
        self.api, self.issues, self.options = api, issues, options
        self.mover = Mover(api, issues, options)
        self._created: dict[str, Done] = {}
        self.threads = threads

    async def cards(self) -> Mapping[str, Place]:
        """Of the cards in Done, which may be thousands, only those that were lately seen."""
        layout = await self.issues.layout(afresh=True)
        active = ", ".join(id for column in ACTIVE for id in layout.statuses[column])
        # Search may still list a card under its old status, so fresh changes come too.
        condition = f"status in ({active}) OR updated >= -{LAG_SECONDS // 60}m"
        found = await self.issues.on_board(condition, layout.order)
        if not found:  # Lost access looks the same.
            await self.threads.require_access()
        read = self.issues.sightings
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
        layout, me = await self.issues.layout(), await self.api.user()
        issue, comments = await asyncio.gather(self.issues.read(key), self.issues.comments(key))
        moves = moves_of(issue, layout)
        mover = issue.login(moves[-1].author if moves else issue.fields.get("creator"))
        later = issue.history[issue.history.index(moves[-1]) :] if moves else issue.history
        return Card(
            key,
            messages(self.api, key, issue, comments, me)[0],
            open=layout.is_open(issue.fields["status"]),
            move=moves[-1].id if moves else _CREATION,
            moved_by=mover,
            reopenings=sum(layout.column(move.item["from"]) is Column.DONE for move in moves),
            dependencies=await self._dependencies(issue.fields.get("issuelinks") or [], layout),
            labels=frozenset(issue.fields.get("labels") or ()),
            changed_since_move=any(
                change.item["field"] in _WORDING and issue.login(change.author) != mover
                for change in later
            ),
        )

    async def create(self, title: str, text: str) -> Done:
        if earlier := await self.created(title):
            return earlier
        project = await self.api.get(f"{self.api.rest}/project/{await self.project()}")
        kinds = [kind for kind in project["issueTypes"] if not kind["subtask"]]
        kind = min(kinds, key=lambda kind: (kind["name"] != "Task", kind["name"] == "Epic"))
        fields = {
            "project": {"id": project["id"]},
            "issuetype": {"id": kind["id"]},
            "summary": title + self.issues.own_suffix,
            "description": body_of(self.api, text),
        }
        made = await self.api.write("POST", f"{self.api.rest}/issue", {"fields": fields})
        self._created[title] = Done(made["key"], self.api.link(made["key"]))
        return self._created[title]

    async def describe(self, key: str, text: str) -> None:
        body = {"fields": {"description": body_of(self.api, text)}}
        await self.api.write("PUT", self.api.issue(key), body)

    async def move(self, key: str, to: Column) -> None:
        await self.mover.move(key, to)

    async def unmark(self, key: str) -> None:
        """Jira records every move, so the bot marks none."""

    async def close(self, key: str) -> None:
        await self.mover.move(key, Column.DONE)

    async def log_time(self, key: str, seconds: int) -> None:
        started = self.api.time - timedelta(seconds=seconds)
        body = {"started": f"{started:%Y-%m-%dT%H:%M:%S.000%z}", "timeSpentSeconds": seconds}
        quietly = {"notifyUsers": "false"} if self.api.address.cloud else {}
        path = f"{self.api.issue(key)}/worklog"
        await self.api.write("POST", path, body, adjustEstimate="leave", **quietly)

    async def find(self, write: CreateCard | Move | LogTime, stamp: Stamp) -> Done | None:
        match write:
            case CreateCard(title):
                earlier = await self.created(title)
                if not earlier and datetime.now(UTC) < stamp.at + timedelta(seconds=LAG_SECONDS):
                    raise Unavailable("Jira's search may not yet show the card that was created.")
                return earlier
            case Move():
                return Done() if await self._was_moved(write) else None
            case LogTime(card, seconds):
                me = await self.api.me()
                entries = await self.api.all(f"{self.api.issue(card)}/worklog", "worklogs")
                found = any(
                    (login(entry.get("author")), entry["timeSpentSeconds"]) == (me, seconds)
                    and moment(entry) >= stamp.at - _CLOCK_SLACK
                    for entry in entries
                )
                return Done() if found else None

    async def _was_moved(self, move: Move) -> bool:
        issue, me = await self.issues.read(move.card), await self.api.me()
        moves = moves_of(issue, await self.issues.layout())
        start = next((n + 1 for n, each in enumerate(moves) if each.id == move.origin.move), 0)
        own = [login(each.author) == me for each in moves[start:]]
        if own and all(own) and self.mover.is_on_the_way(issue):  # It was cut short on a detour.
            await self.mover.move(move.card, move.to)
        return any(own)

    async def _dependencies(self, links: list[Json], layout: Layout) -> tuple[Dependency, ...]:
        # Each end of a link shows only the other, and the inward one is the blocker.
        blockers = [
            link["inwardIssue"]
            for link in links
            if link["type"]["name"].casefold() == self.options.blocking_link.casefold()
            and "inwardIssue" in link
        ]
        return tuple(
            [
                Dependency(
                    await self.issues.key(each),
                    layout.is_open(each["fields"]["status"]),
                    self.api.link(each["key"]),
                )
                for each in blockers
            ]
        )

    async def project(self) -> str:
        own = own_project(self.api, await configuration(self.api))
        if not (project := own or min(self.issues.projects, default="")):
            raise Refused("The board names no project. Add &projectKey=KEY to board.url.")
        return project

    async def created(self, title: str) -> Done | None:
        if known := self._created.pop(title, None):
            return known
        jql = f'project = "{await self.project()}" AND creator = currentUser() ORDER BY created'
        for issue in await self.api.search(jql, fields="summary"):
            if issue["fields"]["summary"] == title + self.issues.own_suffix:
                key = await self.issues.key(issue)
                return Done(key, self.api.link(key))
        return None

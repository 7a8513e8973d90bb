"""A Gitea project as a board."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from boards.gitea.api import Api, Json, login
from boards.gitea.labels import ColumnLabels, Moved
from boards.gitea.projects import ForgejoProject, Project, open_project
from boards.gitea.threads import GiteaThreads, find_marked, marked, to_message
from boards.gitea.web import Web
from policies.cards import Card, Column, Dependency, Place
from policies.errors import Missing, Refused
from policies.threads import Form, Thread
from policies.writes import CreateCard, Done, LogTime, Move, Stamp

_CREATED = "card"
_CLOCK_SLACK = timedelta(minutes=5)
_PROXY_SLACK = timedelta(minutes=1)
"""The time of a reply may be that of a proxy in front of Gitea."""
_ROUNDING = timedelta(seconds=1)


class GiteaBoard:
    def __init__(
        self, api: Api, web: Web, threads: GiteaThreads, names: Mapping[Column, str]
    ) -> None:
        self._api, self._web, self._names = api, web, names
        self._opened: Project | None = None
        self._last_read: tuple[datetime, Mapping[str, Place]] | None = None
        self.threads = threads

    @property
    def announces_moves(self) -> bool:
        return not isinstance(self._opened, ForgejoProject)

    async def cards(self) -> Mapping[str, Place]:
        project = await self._project()
        began, layout = self._api.time, await project.layout()
        places = {
            number: Place(column, rank)
            for column, issues in layout.items()
            for rank, (repo, number) in enumerate(issues)
            if self._is_here(repo)
        }
        self._last_read = began, places
        return places

    async def card(self, key: str) -> Card:
        issue, timeline, dependencies = await asyncio.gather(
            self._api.get(self._issue(key)), self._api.timeline(key), self._dependencies(key)
        )
        project, me = await self._project(), await self._api.me()
        moves = await project.moves(issue, timeline)
        last = moves[-1] if moves else None
        moved_at = _time_of(last, timeline)
        return Card(
            key,
            to_message(issue, Thread("card", key), Form.DESCRIPTION, self._api, me),
            open=issue["state"] == "open",
            move=last.id if last else "",
            moved_by=last.by if last else login(issue["user"]),
            moved_to=await project.column(issue, last, self._seen_after(key, moved_at)),
            reopenings=sum(event["type"] == "reopen" for event in timeline),
            dependencies=dependencies,
            labels=frozenset(label["name"] for label in issue["labels"]),
            # The API does not tell when a description was edited, so any later change may be that.
            changed_since_move=moved_at is not None
            and datetime.fromisoformat(issue["updated_at"]) > moved_at + _ROUNDING,
            stale_mark=last is not None and last.stale_mark,
        )

    async def create(self, title: str, text: str) -> Done:
        body = {"title": title, "body": marked(text, _CREATED)}
        issue = await self._created(title) or await self._api.write(
            "POST", f"{self._api.repo}/issues", body
        )
        key, project = str(issue["number"]), await self._project()
        if not await project.moves(issue, await self._api.timeline(key)):
            await project.add(issue)
        with suppress(Refused):  # Only a repository's administrators may pin.
            await self._api.write("POST", f"{self._issue(key)}/pin")
        return Done(key, issue["html_url"])

    async def describe(self, key: str, text: str) -> None:
        await self._api.write("PATCH", self._issue(key), {"body": marked(text, _CREATED)})

    async def move(self, key: str, to: Column) -> None:
        await (await self._project()).move(await self._api.get(self._issue(key)), to)

    async def unmark(self, key: str) -> None:
        await ColumnLabels(self._api, self._names).remove(await self._api.get(self._issue(key)))

    async def close(self, key: str) -> None:
        await self._api.write("PATCH", self._issue(key), {"state": "closed"})

    async def log_time(self, key: str, seconds: int) -> None:
        await self._api.write("POST", f"{self._issue(key)}/times", {"time": seconds})

    async def find(self, write: CreateCard | Move | LogTime, stamp: Stamp) -> Done | None:
        me = await self._api.me()
        match write:
            case CreateCard():
                return None  # `create` takes up where it left off.
            case Move(card, origin, to):
                project, issue = await self._project(), await self._api.get(self._issue(card))
                await project.resume(issue, to)
                moves = await project.moves(issue, await self._api.timeline(card))
                since = int(origin.move.partition(":")[0] or 0)
                found = any(move.by == me and move.event > since for move in moves)
            case LogTime(card, seconds):
                entries = await self._api.all(f"{self._issue(card)}/times")
                found = any(
                    (entry["user_name"].lower(), entry["time"]) == (me, seconds)
                    and datetime.fromisoformat(entry["created"]) >= stamp.at - _CLOCK_SLACK
                    for entry in entries
                )
        return Done() if found else None

    async def _project(self) -> Project:
        if self._opened is None:
            self._opened = await open_project(self._api, self._web, self._names)
        return self._opened

    def _seen_after(self, key: str, moved_at: datetime | None) -> Column | None:
        """Where the board last showed the card, if it surely has not moved since."""
        if self._last_read is None or (moved_at and moved_at > self._last_read[0] - _PROXY_SLACK):
            return None
        return self._last_read[1].get(key, Place(Column.OTHER)).column

    def _issue(self, key: str) -> str:
        return f"{self._api.repo}/issues/{key}"

    def _is_here(self, repo: str) -> bool:
        return repo.lower() == self._api.address.repo.lower()

    async def _dependencies(self, key: str) -> tuple[Dependency, ...]:
        try:
            issues = await self._api.all(f"{self._issue(key)}/dependencies")
        except Missing:  # The repository has dependencies turned off.
            return ()
        return tuple(map(self._dependency, issues))

    def _dependency(self, issue: Json) -> Dependency:
        if not issue["number"]:
            return Dependency("", open=True, here=False)
        repo = issue["repository"]["full_name"]
        here = self._is_here(repo)
        key = str(issue["number"]) if here else f"{repo}#{issue['number']}"
        is_card = here and not issue["pull_request"]
        return Dependency(key, issue["state"] == "open", issue["html_url"], is_card)

    async def _created(self, title: str) -> Json | None:
        me = await self._api.me()
        issues = await self._api.all(f"{self._api.repo}/issues", type="issues", created_by=me)
        return find_marked([issue for issue in issues if issue["title"] == title], me, _CREATED)


def _time_of(move: Moved | None, timeline: list[Json]) -> datetime | None:
    own = (event for event in timeline if move and event["id"] == move.event and not move.then)
    return next((datetime.fromisoformat(event["created_at"]) for event in own), None)

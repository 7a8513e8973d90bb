"""What changed in a repository. While nothing does, a poll is one request."""

import asyncio
import time
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from pydantic import BaseModel

from boards.gitea.api import Api, Json, login
from boards.http import clock_of
from policies.errors import ServiceError
from policies.pulls import Label
from policies.threads import Changes, Thread

SETTLE_SECONDS = 1.5
REPEAT_SECONDS = 0.9
EDITS_SECONDS = 55
AT_ONCE = 4


class _Change(NamedTuple):
    updated: int
    first: float
    last: float = 0
    """When it was first and last looked at."""
    trace: str = ""

    @property
    def is_settled(self) -> bool:
        return self.last - self.first >= SETTLE_SECONDS


class _Cursor(BaseModel):
    """Gitea's times are whole seconds, so a second change can hide behind the first.

    A thread is therefore looked at again until its second is surely over, and only then does
    `since` pass it. The worker's clock measures that pause, and is never compared with Gitea's.
    """

    since: int
    recent: dict[int, _Change] = {}
    edits_since: int = 0
    edits_asked: float = 0


async def changes(api: Api, cursor: str | None) -> Changes:
    if cursor is None:
        now = clock_of(await api.fetch(api.repo))
        second = int(now.timestamp())
        start = _Cursor(since=second, edits_since=second, edits_asked=time.time())
        return Changes((), start.model_dump_json(), now)
    at, asked = _Cursor.model_validate_json(cursor), time.time()
    since, known, at_once = at.since, at.recent, asyncio.Semaphore(AT_ONCE)
    issues = await api.all(f"{api.repo}/issues", state="all", since=_moment(since).isoformat())
    edited = await _edited(api, at) if abs(asked - at.edits_asked) >= EDITS_SECONDS else []

    async def is_news(issue: Json) -> bool:
        number, updated = issue["number"], _second(issue)
        change = known.get(number)
        if change is None or change.updated != updated:
            change = _Change(updated, time.time())
        at.recent[number] = change
        if change.is_settled or abs(asked - change.last) < REPEAT_SECONDS:
            return False
        async with at_once:
            trace = await _trace(api, issue)
        at.recent[number] = change._replace(last=asked, trace=trace)
        return not trace or trace != change.trace

    at.recent = {}
    news = await asyncio.gather(*map(is_news, issues))
    named = [issue for issue, new in zip(issues, news, strict=True) if new]
    unsettled = [each.updated for each in at.recent.values() if not each.is_settled]
    settled = [each.updated + 1 for each in at.recent.values() if each.is_settled]
    at.since = min([max(settled, default=since), *unsettled])
    at.recent = {number: each for number, each in at.recent.items() if each.updated >= at.since}
    threads = tuple(dict.fromkeys((*map(_thread, named), *edited)))
    handed = frozenset(_thread(issue) for issue in named if is_labelled(issue))
    return Changes(threads, at.model_dump_json(), _moment(since), handed)


def is_labelled(issue: Json) -> bool:
    """Whether it is an open pull request with one of the worker's labels."""
    ours = any(label["name"] in list(Label) for label in issue["labels"])
    return ours and bool(issue["pull_request"]) and issue["state"] == "open"


async def _trace(api: Api, issue: Json) -> str:
    """It differs after any change in the issue's latest second, and costs far less than a reading.

    Empty if it cannot be had. The bot's comments are left out, since it keeps editing one.
    """
    me, number = await api.me(), issue["number"]
    try:
        events = await api.get(f"{api.repo}/issues/{number}/timeline", since=issue["updated_at"])
        # A reply at a line shows in no timeline.
        reviews = issue["pull_request"] and await api.all(f"{api.repo}/pulls/{number}/reviews")
    except ServiceError:
        return ""
    shown = [e for e in events or () if (e["type"], login(e["user"])) != ("comment", me)]
    return sha256(ascii((issue, shown, reviews)).encode()).hexdigest()[:12]


async def _edited(api: Api, at: _Cursor) -> list[Thread]:
    """Editing a comment leaves its issue's time as it was."""
    me, since = await api.me(), at.edits_since or at.since
    under_way = int(api.time.timestamp())  # More edits may come within this second.
    comments = await api.all(f"{api.repo}/issues/comments", since=_moment(since).isoformat())
    at.edits_since = min(under_way, max((_second(c) + 1 for c in comments), default=since))
    at.edits_asked = time.time()
    return [
        Thread("pull" if pull else "card", (pull or comment["issue_url"]).rpartition("/")[2])
        for comment in comments
        for pull in [comment["pull_request_url"]]
        if comment["updated_at"] != comment["created_at"] and login(comment["user"]) != me
    ]


def _thread(issue: Json) -> Thread:
    return Thread("pull" if issue["pull_request"] else "card", str(issue["number"]))


def _second(item: Json) -> int:
    return int(datetime.fromisoformat(item["updated_at"]).timestamp())


def _moment(second: int) -> datetime:
    return datetime.fromtimestamp(second, UTC)

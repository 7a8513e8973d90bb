"""What changed in a repository, in one request."""

import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from pydantic import BaseModel

from boards.gitea.api import Api
from policies.threads import Changes, Thread

SETTLE_SECONDS = 1.5


class _Cursor(BaseModel):
    """Gitea's times are whole seconds, so a second change can hide behind the first.

    `since` passes `newest` only with a request made once that second is surely over. This
    takes the worker's clock to measure a pause, and never compares it with the server's.
    """

    since: int
    newest: int | None = None
    seen_at: float = 0


async def changes(api: Api, cursor: str | None) -> Changes:
    if cursor is None:
        now = parsedate_to_datetime((await api.fetch(api.repo)).headers["date"])
        return Changes((), _Cursor(since=int(now.timestamp())).model_dump_json(), now)
    at, asked = _Cursor.model_validate_json(cursor), time.time()
    since = datetime.fromtimestamp(at.since, UTC)
    issues = await api.all(f"{api.repo}/issues", state="all", since=since.isoformat())
    if at.newest is not None and abs(asked - at.seen_at) >= SETTLE_SECONDS:
        at = _Cursor(since=at.newest + 1)
    times = (int(datetime.fromisoformat(issue["updated_at"]).timestamp()) for issue in issues)
    newest = max(times, default=0)
    if at.newest is None and newest >= at.since:
        at = _Cursor(since=at.since, newest=newest, seen_at=time.time())
    threads = (
        Thread("pull" if issue["pull_request"] else "card", str(issue["number"]))
        for issue in issues
    )
    return Changes(tuple(threads), at.model_dump_json(), since)

"""What changed in a repository, in one request."""

import time
from datetime import UTC, datetime

from pydantic import BaseModel

from boards.gitea.api import Api
from boards.http import clock_of
from policies.threads import Changes, Thread

SETTLE_SECONDS = 1.5
REPEAT_SECONDS = 0.9


class _Cursor(BaseModel):
    """Gitea's times are whole seconds, so a second change can hide behind the first.

    A thread is therefore named again until its second is surely over, and only then does
    `since` pass it. The worker's clock measures that pause, and is never compared with Gitea's.
    """

    since: int
    recent: dict[int, tuple[int, float, float]] = {}
    """By number: when it changed, and when that change was first and last named."""


async def changes(api: Api, cursor: str | None) -> Changes:
    if cursor is None:
        now = clock_of(await api.fetch(api.repo))
        return Changes((), _Cursor(since=int(now.timestamp())).model_dump_json(), now)
    at, asked = _Cursor.model_validate_json(cursor), time.time()
    since = datetime.fromtimestamp(at.since, UTC)
    threads, recent = [], {}
    for issue in await api.all(f"{api.repo}/issues", state="all", since=since.isoformat()):
        updated = int(datetime.fromisoformat(issue["updated_at"]).timestamp())
        known, first, last = at.recent.get(issue["number"], (None, 0, 0))
        if known != updated:
            first, last = time.time(), 0
        if not last or (last - first < SETTLE_SECONDS and abs(asked - last) >= REPEAT_SECONDS):
            threads.append(
                Thread("pull" if issue["pull_request"] else "card", str(issue["number"]))
            )
            last = asked
        recent[issue["number"]] = updated, first, last
    unsettled = [
        updated for updated, first, last in recent.values() if last - first < SETTLE_SECONDS
    ]
    settled = [
        updated + 1 for updated, first, last in recent.values() if last - first >= SETTLE_SECONDS
    ]
    at.since = min([max(settled, default=at.since), *unsettled])
    at.recent = {number: times for number, times in recent.items() if times[0] >= at.since}
    return Changes(tuple(threads), at.model_dump_json(), since)

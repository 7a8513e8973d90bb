"""What changed on a board, in one search."""

from datetime import UTC, datetime

from pydantic import BaseModel

from boards.jira.api import Api, moment
from boards.jira.issues import Issues
from policies.threads import Changes, Thread

LAG_SECONDS = 15 * 60
"""How late search may learn of a change."""
STEP_SECONDS = 5 * 60
"""The cursor is stored whenever it changes, so it moves in steps."""
SETTLE_SECONDS = 2


class _Cursor(BaseModel):
    """Search learns of changes late and out of order, so `since` trails far behind Jira's clock."""

    since: int
    named: dict[str, float] = {}
    """By key, the time of the last change that was named."""


async def changes(api: Api, issues: Issues, cursor: str | None) -> Changes:
    if cursor is None:
        await api.user(afresh=True)
        return Changes((), _Cursor(since=_behind(api.time)).model_dump_json(), api.time)
    at = _Cursor.model_validate_json(cursor)
    # A date would be read in the account's time zone, and milliseconds are not.
    found = await issues.on_board(f"updated >= {at.since * 1000}", "created", with_own=True)
    updated = {key: moment(fields, "updated").timestamp() for key, fields in found.items()}
    threads = tuple(Thread("card", key) for key in found if at.named.get(key) != updated[key])
    # Some databases keep whole seconds, so a second change can hide behind a fresh one.
    settled = {key: t for key, t in updated.items() if t <= api.time.timestamp() - SETTLE_SECONDS}
    later = _Cursor(since=max(at.since, _behind(api.time)), named=settled)
    return Changes(threads, later.model_dump_json(), datetime.fromtimestamp(at.since, UTC))


def _behind(now: datetime) -> int:
    return (int(now.timestamp()) - LAG_SECONDS) // STEP_SECONDS * STEP_SECONDS

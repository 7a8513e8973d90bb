"""What changed among the pull requests, in one request for every fifty."""

from datetime import datetime, timedelta
from hashlib import sha256

from pydantic import BaseModel

from boards.bitbucket.api import EVERY_STATE, Api
from boards.bitbucket.pulls import standing
from boards.http import Json, clock_of
from boards.protocols import Pace
from policies.threads import Changes, Thread

OVERLAP = timedelta(minutes=2)
_OPENING = ("title", "summary", "author", "created_on", "links")


class _Cursor(BaseModel):
    since: datetime
    """Closed pull requests are listed only if they changed after this."""
    open: dict[int, str] = {}
    closed: dict[int, str] = {}


class Feed:
    """Nothing promises that `updated_on` moves with every review, so whole lists are compared."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._pages = 1
        self.openings: dict[str, Json] = {}
        """How each listed pull request's thread begins, as of the last poll."""

    @property
    def pace(self) -> Pace:
        """All workers on the account together spend a third of its budget on looking."""
        budget = self._api.budget
        assert budget.per_hour
        crowded = 3 if budget.usage.requests > budget.per_hour / 2 else 1
        request = 3600 / budget.per_hour * budget.usage.workers * crowded
        return Pace(
            poll=7.5 * request * self._pages,
            checks=7.5 * request,
            resync=150 * request,
            reread=900 * request * self._pages,
        )

    async def changes(self, cursor: str | None) -> Changes:
        earlier = _Cursor.model_validate_json(cursor) if cursor else None
        recent = f" OR updated_on > {earlier.since.isoformat()}" if earlier else ""
        replies = await self._api.pages(
            f"{self._api.repo}/pullrequests",
            q=f'state = "OPEN"{recent}',
            state=EVERY_STATE,
            sort="id",
            fields="+values.participants",
        )
        self._pages = len(replies)
        now = clock_of(replies[0][0])
        at = _Cursor(since=now - OVERLAP)
        pulls = [pull for _, values in replies for pull in values]
        self.openings = {str(p["id"]): {key: p.get(key) for key in _OPENING} for p in pulls}
        for pull in pulls:
            (at.open if pull["state"] == "OPEN" else at.closed)[pull["id"]] = _signature(pull)
        if earlier is None:
            return Changes((), at.model_dump_json(), now)
        known, listed = earlier.open | earlier.closed, at.open | at.closed
        named = {id for id, signature in listed.items() if known.get(id) != signature}
        named |= earlier.open.keys() - listed.keys()
        if not (named or at.closed) and now - earlier.since < 10 * OVERLAP:
            at.since = earlier.since  # A cursor that stays the same need not be stored again.
        threads = tuple(Thread("pull", str(id)) for id in sorted(named))
        return Changes(threads, at.model_dump_json(), earlier.since)


def _signature(pull: Json) -> str:
    shown = (standing(pull), pull["updated_on"], pull["draft"], pull["title"])
    return sha256(ascii(shown).encode()).hexdigest()[:12]

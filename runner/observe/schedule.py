"""When the reads are due that nothing has prompted. A service that rations them slows its own."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from boards.protocols import Threads
from runner import clock
from runner.settings.board import Poll

T = TypeVar("T", bound=Hashable)

CHECKS_A_POLL = 4
PATIENCE = 10
"""A commit's checks are due again after its age divided by this."""
_NEVER = datetime.min.replace(tzinfo=UTC)


class Schedule:
    def __init__(self, poll: Poll, feeds: Sequence[Threads], forge: Threads) -> None:
        self._poll, self._forge, now = poll, forge, clock.now()
        self._active = self._checked = now
        self._polled = dict.fromkeys(feeds, now)
        self._resynced = dict.fromkeys(feeds, now)
        self._read: dict[Hashable, datetime] = {}
        self._just_pressed = False

    def note_activity(self) -> None:
        self._active = clock.now()

    @property
    def next_poll(self) -> datetime:
        return min(map(self._next, self._polled))

    def take_polls(self, every_feed: bool = False) -> list[Threads]:
        now = clock.now()
        due = [feed for feed in self._polled if every_feed or now >= self._next(feed)]
        self._polled |= dict.fromkeys(due, now)
        return due

    def resync_is_due(self, feed: Threads) -> bool:
        return clock.now() - self._resynced[feed] >= timedelta(seconds=feed.pace.resync)

    def note_resync(self, feeds: Iterable[Threads]) -> None:
        self._resynced |= dict.fromkeys(feeds, clock.now())

    def take_checks(self, pressing: Sequence[T], others: Mapping[T, datetime]) -> list[T]:
        """All pressing ones, and a few others in their turn. Where they are rationed, only one.

        Each of the others comes with the time when its commit appeared.
        """
        now, pause = clock.now(), timedelta(seconds=self._forge.pace.checks)
        if pause and now - self._checked < pause:
            return []
        read = self._read = {each: self._read.get(each, _NEVER) for each in (*pressing, *others)}
        first, rest = sorted(pressing, key=read.__getitem__), sorted(others, key=read.__getitem__)
        if pause:
            self._just_pressed = bool(first) and not (rest and self._just_pressed)
            chosen = (first if self._just_pressed else rest)[:1]
        else:
            due = [each for each in rest if now - read[each] >= (now - others[each]) / PATIENCE]
            chosen = first + (due[:CHECKS_A_POLL] or rest[:1])
        for each in chosen:
            read[each] = self._checked = now
        return chosen

    def _next(self, feed: Threads) -> datetime:
        poll = self._poll
        quiet = clock.now() - self._active > timedelta(minutes=poll.quiet_after_minutes)
        seconds = max(poll.quiet_seconds if quiet else poll.seconds, feed.pace.poll)
        return self._polled[feed] + timedelta(seconds=seconds)

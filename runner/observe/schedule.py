"""When the reads are due that nothing has prompted. A service that rations them slows its own."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar

from boards.protocols import Threads
from runner import clock
from runner.settings.board import Poll

T = TypeVar("T", bound=Hashable)

CHECKS_A_POLL = 4
PATIENCE = 10
"""Between two readings of a commit's checks lies this part of the time that it has waited."""


class _Wait(NamedTuple):
    read: datetime
    since: datetime


class Schedule:
    def __init__(self, poll: Poll, feeds: Sequence[Threads], forge: Threads) -> None:
        self._poll, self._forge, now = poll, forge, clock.now()
        self._active = self._checked = now
        self._polled = dict.fromkeys(feeds, now)
        self._resynced = dict.fromkeys(feeds, now)
        self._waits: dict[Hashable, _Wait] = {}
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

    def take_checks(self, pressing: Sequence[T], others: Sequence[T]) -> list[T]:
        """All pressing ones, and a few others in their turn. Where they are rationed, only one."""
        now, pause = clock.now(), timedelta(seconds=self._forge.pace.checks)
        if pause and now - self._checked < pause:
            return []
        unread = _Wait(datetime.min.replace(tzinfo=UTC), now)
        waits = self._waits = {each: self._waits.get(each, unread) for each in (*pressing, *others)}
        pressing, others = (sorted(each, key=waits.__getitem__) for each in (pressing, others))
        if pause:
            self._just_pressed = bool(pressing) and not (others and self._just_pressed)
            chosen = list((pressing if self._just_pressed else others)[:1])
        else:
            due = [e for e in others if now - waits[e].read >= (now - waits[e].since) / PATIENCE]
            chosen = [*pressing, *(due[:CHECKS_A_POLL] or others[:1])]
        for each in chosen:
            waits[each], self._checked = waits[each]._replace(read=now), now
        return chosen

    def _next(self, feed: Threads) -> datetime:
        poll = self._poll
        quiet = clock.now() - self._active > timedelta(minutes=poll.quiet_after_minutes)
        seconds = max(poll.quiet_seconds if quiet else poll.seconds, feed.pace.poll)
        return self._polled[feed] + timedelta(seconds=seconds)

"""When the reads are due that nothing has prompted. A service that rations them slows its own."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from boards.protocols import Threads
from runner import clock
from runner.settings.board import Poll

T = TypeVar("T", bound=Hashable)


class Schedule:
    def __init__(self, poll: Poll, feeds: Sequence[Threads]) -> None:
        self._poll, now = poll, clock.now()
        self._active = self._checked = now
        self._polled = dict.fromkeys(feeds, now)
        self._resynced = dict.fromkeys(feeds, now)
        self._turns: list[Hashable] = []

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

    def take_checks(self, forge: Threads, pressing: Sequence[T], others: Sequence[T]) -> list[T]:
        """All of them; or, where they are rationed, one in its turn. Pressing ones get more."""
        if not forge.pace.checks:
            return [*pressing, *others]
        if clock.now() - self._checked < timedelta(seconds=forge.pace.checks):
            return []
        # Never read comes first, then whichever has waited longest.
        order = {each: n for n, each in enumerate(self._turns, 1)}
        just_pressed = bool(self._turns) and self._turns[-1] in pressing
        group = others if others and (just_pressed or not pressing) else pressing
        if not group:
            return []
        chosen = min(group, key=lambda each: order.get(each, 0))
        waiting = {*pressing, *others} - {chosen}
        self._turns = [*(each for each in self._turns if each in waiting), chosen]
        self._checked = clock.now()
        return [chosen]

    def _next(self, feed: Threads) -> datetime:
        poll = self._poll
        quiet = clock.now() - self._active > timedelta(minutes=poll.quiet_after_minutes)
        seconds = max(poll.quiet_seconds if quiet else poll.seconds, feed.pace.poll)
        return self._polled[feed] + timedelta(seconds=seconds)

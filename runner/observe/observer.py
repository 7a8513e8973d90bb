"""Deciding what to read, and when."""

import asyncio
import json
from collections.abc import Awaitable, Iterable
from datetime import datetime, timedelta

import structlog

from policies.cards import Column
from policies.errors import ServiceError
from policies.jobs.work import Work
from policies.pulls import CheckState, PullState
from policies.threads import Thread
from runner import clock
from runner.observe.reader import Reader
from runner.observe.world import Item, World, state_of
from runner.project import Project
from runner.store import seen
from runner.store.jobs import Jobs

log = structlog.get_logger()

RESYNC = timedelta(minutes=1)
RESYNC_SLICE = 8
"""A resync is read in slices, so that it never delays what people just did."""


class Observer:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self.world = world
        self.waiting_on_ci: frozenset[str] = frozenset()
        """The pull requests whose checks to poll. The forge announces no change of those."""
        self._project, self._jobs = project, jobs
        self._reader = Reader(project, world, jobs)
        self._feeds = list(dict.fromkeys((project.board.threads, project.forge.threads)))
        self._reading = asyncio.Lock()
        self._at_once = asyncio.Semaphore(4)
        self._backlog: list[Item] = []
        self._acted = False
        self._last_poll = self._last_activity = self._last_resync = clock.now()
        with project.store.transaction() as db:
            self._saved = seen.get(db, "poll")
        saved = json.loads(self._saved or "{}")
        self._cursors: list[str | None] = saved.get("cursors", [None] * len(self._feeds))
        self._first_start: str = saved.get("first_start", "")
        self._stale = {Item(Thread(*each), "messages") for each in saved.get("unread", ())}

    async def start(self) -> None:
        await self._poll()
        self._reader.take_up(self.world.places)

    @property
    def next_look(self) -> datetime:
        if self.world.outage:
            return self.world.outage.until
        if self._backlog or not self.is_current:
            return clock.now()
        return self._next_poll

    @property
    def is_current(self) -> bool:
        """Whether everything that can be read has been, since it last changed."""
        return not self._due(self._needed())

    def is_fresh(self, work: Work) -> bool:
        """Whether all that the job needs was read since it last changed, as far as is known."""
        world = self.world
        return not self._reader.saw_a_move and all(
            world.knows(item) and item not in self._stale
            for item in world.needed_by(work, self._jobs)
        )

    def acted_on(self, threads: Iterable[Thread]) -> None:
        self._acted = True
        self._touch(threads)

    def _touch(self, threads: Iterable[Thread]) -> None:
        self._last_activity = clock.now()
        for thread in threads:
            self._stale |= {Item(thread, "messages"), Item(thread, "state")}

    async def look(self) -> bool:
        """Read what is due. Tells whether anything was."""
        world = self.world
        if world.outage and clock.now() < world.outage.until:
            return False
        before = (dict(world.pulls), world.base_checks, world.outage)
        async with self._reading:
            try:
                read = await self._look()
            except ServiceError as error:
                if world.outage is None or world.outage.reason != str(error):
                    log.error("cannot read the project", reason=str(error))
                world.outage = clock.after_outage(world.outage, error)
                return True
            finally:
                self._save()
        if world.outage:
            log.info("the project can be read again")
            world.outage = None
        return read or before != (world.pulls, world.base_checks, None)

    async def read_afresh(self, work: Work) -> None:
        """Everything about one job, now, or an error."""
        async with self._reading:
            items = list(self.world.needed_by(work, self._jobs))
            await self._reader.base()
            await _together(*map(self._reader.item, items))
            if self._reader.saw_a_move:
                await self._read_board()
            self._deliver(items)

    @property
    def _next_poll(self) -> datetime:
        poll = self._project.settings.poll
        quiet = clock.now() - self._last_activity > timedelta(minutes=poll.quiet_after_minutes)
        return self._last_poll + timedelta(seconds=poll.quiet_seconds if quiet else poll.seconds)

    async def _look(self) -> bool:
        polling = self.world.outage is not None or clock.now() >= self._next_poll
        overdue = self.world.outage is not None or clock.now() - self._last_resync >= RESYNC
        resyncing = polling and overdue
        if polling:
            await self._poll()
        if resyncing:
            await _together(self._reader.project(), self._reader.base())
        needed = self._needed()
        if resyncing:
            self._last_resync, self._backlog = clock.now(), list(needed)
        due = self._due(needed) | (needed & set(self._backlog[:RESYNC_SLICE]))
        del self._backlog[:RESYNC_SLICE]
        # From here on, a write that ends leaves its threads stale for the next look.
        self._stale -= due
        due = {item for item in due if item in needed or item != state_of("pull", item.thread.id)}
        try:
            await self._read(due, whole_board=resyncing)
        except BaseException:
            self._stale |= due
            raise
        await self._follow_up(due, polling)
        self.world.keep_only(self._needed())
        return bool(due or resyncing)

    async def _poll(self) -> None:
        self._last_poll = clock.now()
        for n, feed in enumerate(self._feeds):
            changes = await feed.changes(self._cursors[n])
            for thread in changes.threads:
                self._jobs.wake(thread)
                self._touch([thread])
            self._cursors[n] = changes.cursor
            self._first_start = self._first_start or changes.since.isoformat()
        self._save()

    def _needed(self) -> set[Item]:
        owners = self._jobs.owners()
        return {item for _, work in owners for item in self.world.needed_by(work, self._jobs)}

    def _due(self, needed: set[Item]) -> set[Item]:
        world, now = self.world, clock.now()
        wanted = self._stale | {item for item in needed if not world.knows(item)}
        world.unreadable = {item: why for item, why in world.unreadable.items() if item in wanted}
        return wanted - {item for item, retry in world.unreadable.items() if now < retry.until}

    async def _read(self, items: set[Item], whole_board: bool) -> None:
        if any(item == state_of("pull", item.thread.id) for item in items):
            await self._reader.base()
        read = await asyncio.gather(*(self._try(item, self._reader.item(item)) for item in items))
        # Reordering a column leaves no trace, so look whenever the next card may be taken.
        waiting = sum(place.column is Column.AI for place in self.world.places.values())
        reorder, self._acted = self._acted and waiting > 1, False
        if whole_board or reorder or self._reader.saw_a_move:
            await self._read_board()
        self._deliver(item for item, ok in zip(items, read, strict=True) if ok)

    async def _read_board(self) -> None:
        self._stale |= {state_of("card", key) for key in await self._reader.board()}

    async def _follow_up(self, read: set[Item], polling: bool) -> None:
        """What changes without a trace in the feed: checks, and the base under a pull request."""
        world = self.world
        if polling and any(check.state is CheckState.FAILED for check in world.base_checks):
            await self._reader.base()
        for id, facts in list(world.pulls.items()):
            item = state_of("pull", id)
            if not facts or facts.pull.state is not PullState.OPEN or item in world.unreadable:
                continue
            if facts.tip != world.base.tip:
                await self._try(item, self._reader.against_base(id))
            if polling and id in self.waiting_on_ci and item not in read:
                await self._try(item, self._reader.checks(id))

    async def _try(self, item: Item, reading: Awaitable[None]) -> bool:
        """One thing that cannot be read holds up only the jobs that need it."""
        unreadable = self.world.unreadable
        try:
            async with self._at_once:
                await reading
        except Exception as error:
            if item not in unreadable:
                unexpected = not isinstance(error, ServiceError)
                log.warning(
                    "cannot read", what=str(item.thread), reason=str(error), exc_info=unexpected
                )
            unreadable[item] = clock.after_outage(unreadable.get(item), error)
            self._stale.add(item)
            return False
        unreadable.pop(item, None)
        return True

    def _deliver(self, items: Iterable[Item]) -> None:
        for item in items:
            if item.part == "messages":
                self._reader.deliver(item.thread, datetime.fromisoformat(self._first_start))

    def _save(self) -> None:
        """The cursor moves only together with the threads that it named and that are unread."""
        unread = sorted({(item.thread.kind, item.thread.id) for item in self._stale})
        state = json.dumps(
            {"cursors": self._cursors, "first_start": self._first_start, "unread": unread}
        )
        if state != self._saved:
            with self._project.store.transaction() as db:
                seen.put(db, "poll", state)
            self._saved = state


async def _together(*reads: Awaitable[None]) -> None:
    """Unlike a bare gather, this leaves nothing running when one of them fails."""
    for outcome in await asyncio.gather(*reads, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome

"""Deciding what to read, and when."""

import asyncio
import json
from collections.abc import Awaitable, Iterable
from datetime import datetime, timedelta

import structlog

from boards.protocols import Threads
from policies.errors import ServiceError
from policies.jobs.work import Work
from policies.threads import Thread
from runner import clock, troubles
from runner.observe.agenda import Agenda
from runner.observe.following import Follower
from runner.observe.reader import Reader
from runner.observe.schedule import Schedule
from runner.observe.world import Item, World, state_of
from runner.project import Project
from runner.store import seen
from runner.store.jobs import Jobs

log = structlog.get_logger()


class Observer:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self.world = world
        self.waiting_on_ci: frozenset[str] = frozenset()
        """The pull requests whose checks to poll. The forge announces no change of those."""
        self._project, self._jobs = project, jobs
        self._feeds = list(dict.fromkeys((project.board.threads, project.forge.threads)))
        self._reader = Reader(project, world, jobs)
        self._placer = self._reader.placer
        self._agenda = Agenda(project, world, jobs)
        self._schedule = Schedule(project.settings.poll, self._feeds, project.forge.threads)
        self._follower = Follower(
            world, jobs, project.mirror, self._reader, self._agenda, self._schedule
        )
        self._reading, self._started = asyncio.Lock(), asyncio.Event()
        self._wants_order = self._knows_order = False
        with project.store.transaction() as db:
            self._saved = seen.get(db, "poll")
        saved = json.loads(self._saved or "{}")
        if len(saved.get("cursors", ())) != len(self._feeds):  # The board has changed services.
            saved = {}
        self._cursors: list[str | None] = saved.get("cursors", [None] * len(self._feeds))
        self._first_start: str = saved.get("first_start", "")
        self._agenda.stale = {Item(Thread(*each), "messages") for each in saved.get("unread", ())}

    async def start(self) -> None:
        await self._poll(self._feeds)
        await self._reader.ci.base()
        for pull in await self._project.forge.labelled() if self.world.abilities.labels else ():
            self._reader.hand_over(pull)
        self._placer.take_up(self.world.places)

    @property
    def next_look(self) -> datetime:
        if self.world.outage:
            return self.world.outage.until
        if self._agenda.has_rereads or self._wants_order or not self.is_current:
            return clock.now()
        return self._schedule.next_poll

    @property
    def is_current(self) -> bool:
        """Whether everything that can be read has been, since it last changed."""
        return not self._agenda.due() and self._follower.batches.keys() <= self.world.tested.keys()

    def is_fresh(self, work: Work) -> bool:
        """Whether all that the job needs was read since it last changed, as far as is known."""
        return not self._placer.lost_track and self._agenda.is_fresh(work)

    def ask_for_order(self) -> bool:
        """Tells whether the last look read the board, and else has the next one do so.

        Reordering a column leaves no trace, so no older reading will do.
        """
        self._wants_order = not self._knows_order
        return self._knows_order

    def defer(self, threads: Iterable[Thread]) -> None:
        self._agenda.deferred = frozenset(threads)

    def acted_on(self, threads: Iterable[Thread]) -> None:
        self._schedule.note_activity()
        self._agenda.touch(threads)

    async def look(self) -> bool:
        """Read what is due. Tells whether the jobs should step."""
        world = self.world
        if world.outage and clock.now() < world.outage.until:
            return False
        before = (dict(world.pulls), dict(world.tested), world.base_checks, world.outage)
        async with self._reading:
            try:
                read = await self._look()
            except ServiceError as error:
                if world.outage is None or world.outage.reason != str(error):
                    log.error("cannot read the project", reason=str(error))
                retry = troubles.after_outage(world.outage, error)
                pause = timedelta(seconds=max(feed.pace.poll for feed in self._feeds))
                world.outage = retry.but(until=max(retry.until, clock.now() + pause))
                return True
            finally:
                self._save()
        if world.outage:
            log.info("the project can be read again")
            world.outage = None
        return read or before != (world.pulls, world.tested, world.base_checks, None)

    async def read_afresh(self, works: Iterable[Work], commit: str) -> None:
        """Everything about these jobs, the base and this commit's checks: now, or an error."""
        await self._started.wait()
        async with self._reading:
            items = {item for work in works for item in self.world.needed_by(work, self._jobs)}
            await self._reader.base()
            reads = [self._reader.ci.base(), *map(self._reader.item, items)]
            reads += [self._reader.ci.batch(commit)] if commit in self._follower.batches else []
            try:
                await _together(*map(self._agenda.in_turn, reads))
            finally:
                self._agenda.note_read(items)
            if self._placer.lost_track:
                await self._read_board()
            self._deliver(items)

    async def _look(self) -> bool:
        agenda, self._knows_order = self._agenda, False
        polled = self._schedule.take_polls(every_feed=self.world.outage is not None)
        await self._poll(polled)
        resynced = await self._resync(polled)
        prompted, rereading = bool(agenda.due()), bool(resynced) or agenda.has_rereads
        due = agenda.take()
        try:
            await self._read(due, self._project.board.threads in resynced)
        except BaseException:
            agenda.stale |= due
            raise
        if not agenda.is_starting:
            self._started.set()
        await self._follower.new_batches()
        if polled:
            await self._follower.checks(self.waiting_on_ci, due)
        await self._follower.base()
        agenda.forget_the_rest()
        # Rereads seldom find anything, so the jobs step only after the last of them.
        return prompted or self._knows_order or (rereading and not agenda.has_rereads)

    async def _poll(self, feeds: Iterable[Threads]) -> None:
        for feed in feeds:
            n = self._feeds.index(feed)
            changes = await feed.changes(self._cursors[n])
            for thread in changes.threads:
                self._jobs.wake(thread)
                self.acted_on([thread])
                if thread in changes.labelled:
                    self._reader.hand_over(thread.id)
            self._cursors[n] = changes.cursor
            self._first_start = self._first_start or changes.since.isoformat()
        self._save()

    async def _resync(self, polled: list[Threads]) -> list[Threads]:
        """Read what announces no change. Returns the feeds whose turn it was."""
        board, forge = self._project.board.threads, self._project.forge.threads
        # A forge's resync that failed is still due. Forcing it would use up a ration.
        forced = board if self.world.outage else None
        feeds = [feed for feed in polled if feed is forced or self._schedule.resync_is_due(feed)]
        if forge in feeds:
            await self._reader.project()
        if board in feeds and board is not forge:
            self.world.trust = self.world.trust.but(board=await board.access())
        self._schedule.note_resync(feeds)
        for feed in feeds:
            self._agenda.plan_rereads(feed)
        return feeds

    async def _read(self, items: set[Item], resyncing: bool) -> None:
        agenda, placer = self._agenda, self._placer
        if any(item == state_of("pull", item.thread.id) for item in items):
            await self._reader.base()
        read = await asyncio.gather(*(agenda.attempt(i, self._reader.item(i)) for i in items))
        agenda.note_read(items)
        if placer.lost_track or self._wants_order or (resyncing and placer.has_rested):
            await self._read_board()
            self._wants_order, self._knows_order = False, True
        self._deliver(item for item, ok in zip(items, read, strict=True) if ok)

    async def _read_board(self) -> None:
        moved = await self._placer.read_board()
        self._agenda.stale |= {state_of("card", key) for key in moved}

    def _deliver(self, items: Iterable[Item]) -> None:
        for item in items:
            if item.part == "messages":
                self._reader.deliver(item.thread, datetime.fromisoformat(self._first_start))

    def _save(self) -> None:
        """The cursor moves only together with the threads that it named and that are unread."""
        unread = sorted({(item.thread.kind, item.thread.id) for item in self._agenda.stale})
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

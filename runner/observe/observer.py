"""Deciding what to read, and when."""

import asyncio
import json
from collections.abc import Awaitable, Iterable, Sequence
from datetime import datetime, timedelta

import structlog

from boards.protocols import Threads
from policies.cards import Column
from policies.errors import ServiceError
from policies.jobs.work import Work
from policies.pulls import PullState
from policies.threads import Thread
from runner import clock, troubles
from runner.observe.reader import Reader
from runner.observe.schedule import Schedule
from runner.observe.world import Item, World, state_of
from runner.project import Project
from runner.store import seen
from runner.store.jobs import Jobs

log = structlog.get_logger()

RESYNC_SLICE = 8
"""A resync is read in slices, so that it never delays what people just did."""


class Observer:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self.world = world
        self.waiting_on_ci: frozenset[str] = frozenset()
        """The pull requests whose checks to poll. The forge announces no change of those."""
        self.deferred: frozenset[Thread] = frozenset()
        """Pull requests that the queue is still marking as merged, and that can be read after."""
        self._project, self._jobs = project, jobs
        self._reader = Reader(project, world, jobs)
        self._feeds = list(dict.fromkeys((project.board.threads, project.forge.threads)))
        self._reading = asyncio.Lock()
        self._at_once = asyncio.Semaphore(4)
        self._backlog: list[Item] = []
        self._acted = False
        self._named: set[Thread] = set()
        """By the feed, since the last look for labels."""
        self._schedule = Schedule(project.settings.poll, self._feeds)
        self._read_at: dict[Item, datetime] = {}
        with project.store.transaction() as db:
            self._saved = seen.get(db, "poll")
        saved = json.loads(self._saved or "{}")
        if len(saved.get("cursors", ())) != len(self._feeds):  # The board has changed services.
            saved = {}
        self._cursors: list[str | None] = saved.get("cursors", [None] * len(self._feeds))
        self._first_start: str = saved.get("first_start", "")
        self._stale = {Item(Thread(*each), "messages") for each in saved.get("unread", ())}

    async def start(self) -> None:
        await self._poll(self._feeds)
        await _together(self._reader.ci.base(), self._reader.handovers())
        self._reader.take_up(self.world.places)

    @property
    def next_look(self) -> datetime:
        if self.world.outage:
            return self.world.outage.until
        if self._backlog or not self.is_current:
            return clock.now()
        return self._schedule.next_poll

    @property
    def is_current(self) -> bool:
        """Whether everything that can be read has been, since it last changed."""
        return not self._due(self._needed()) and self._batches().keys() <= self.world.tested.keys()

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
        self._schedule.note_activity()
        for thread in threads:
            self._stale |= {Item(thread, "messages"), Item(thread, "state")}

    async def look(self) -> bool:
        """Read what is due. Tells whether anything was."""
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
                retry = clock.after_outage(world.outage, error)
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
        async with self._reading:
            items = {item for work in works for item in self.world.needed_by(work, self._jobs)}
            await self._reader.base()
            reads = [self._reader.ci.base(), *map(self._reader.item, items)]
            reads += [self._reader.ci.batch(commit)] if commit in self._batches() else []
            await _together(*map(self._in_turn, reads))
            if self._reader.saw_a_move:
                await self._read_board()
            self._deliver(items)

    async def _look(self) -> bool:
        project, outage = self._project, self.world.outage is not None
        polled = self._schedule.take_polls(every_feed=outage)
        await self._poll(polled)
        # A forge's resync that failed is still due. Forcing it would use up a ration.
        forced = project.board.threads if outage else None
        resyncing = [f for f in polled if f is forced or self._schedule.resync_is_due(f)]
        if project.forge.threads in resyncing:
            await self._reader.project()
        elif any(each.kind == "pull" and not self._reader.owner(each.id) for each in self._named):
            await self._reader.handovers()
        if project.board.threads in resyncing and len(self._feeds) > 1:
            self.world.trust = self.world.trust.but(board=await project.board.threads.access())
        self._named.clear()
        self._schedule.note_resync(resyncing)
        needed = self._needed()
        self._backlog += [item for item in needed if self._is_overdue(item, resyncing)]
        due = self._due(needed) | (needed & set(self._backlog[:RESYNC_SLICE]))
        del self._backlog[:RESYNC_SLICE]
        # From here on, a write that ends leaves its threads stale for the next look.
        self._stale -= due
        due = {item for item in due if item in needed or item != state_of("pull", item.thread.id)}
        try:
            await self._read(due, whole_board=project.board.threads in resyncing)
        except BaseException:
            self._stale |= due
            raise
        await self._follow_up(due, polling=bool(polled))
        needed = self._needed()
        self.world.keep_only(needed)
        read_at = self._read_at | dict.fromkeys(due, clock.now())
        self._read_at = {item: at for item, at in read_at.items() if item in needed}
        return bool(due or resyncing)

    def _is_overdue(self, item: Item, resyncing: Sequence[Threads]) -> bool:
        feed, at = self._project.threads(item.thread), self._read_at.get(item)
        if feed not in resyncing or item in self._backlog:
            return False
        return at is None or clock.now() - at >= timedelta(seconds=feed.pace.reread)

    async def _poll(self, feeds: Iterable[Threads]) -> None:
        for feed in feeds:
            n = self._feeds.index(feed)
            changes = await feed.changes(self._cursors[n])
            for thread in changes.threads:
                self._jobs.wake(thread)
                self._touch([thread])
                self._named.add(thread)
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
        wanted -= {item for item in wanted if item.thread in self.deferred and world.knows(item)}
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
        world, batches = self.world, self._batches()
        world.tested = {commit: each for commit, each in world.tested.items() if commit in batches}
        pulls = {
            id: facts
            for id, facts in world.pulls.items()
            if facts and facts.pull.state is PullState.OPEN
            if state_of("pull", id) not in world.unreadable
        }
        for commit in batches.keys() - world.tested.keys():
            await self._reader.ci.batch(commit)
        if polling:
            await self._poll_checks([id for id in pulls if state_of("pull", id) not in read])
        moved = (id for id, facts in pulls.items() if facts.tip != world.base.tip)
        await asyncio.gather(
            *(self._try(state_of("pull", id), self._reader.against_base(id)) for id in moved)
        )

    async def _poll_checks(self, pulls: Sequence[str]) -> None:
        reader, queue, tip = self._reader, self._jobs.queue, self.world.base.tip
        commits = [commit for commit, running in self._batches().items() if running]
        waiting = [id for id in pulls if id in self.waiting_on_ci]
        pressing = [*commits, *filter(queue.own_batch, waiting)]
        others = [id for id in waiting if id not in pressing]
        others += [tip] if reader.ci.base_is_unsettled else []
        for each in self._schedule.take_checks(self._project.forge.threads, pressing, others):
            if each in commits:
                await reader.ci.batch(each)
            elif each == tip:
                await reader.base()
                await reader.ci.base()
            else:
                await self._try(state_of("pull", each), reader.checks(each))

    def _batches(self) -> dict[str, bool]:
        """The commit of each open batch, and whether it awaits its result."""
        queue = self._jobs.queue
        running = {run.number for run in queue.ledger.running}
        return {batch.commit: batch.run in running for batch in queue.watched}

    async def _in_turn(self, reading: Awaitable[None]) -> None:
        async with self._at_once:
            await reading

    async def _try(self, item: Item, reading: Awaitable[None]) -> bool:
        """One thing that cannot be read holds up only the jobs that need it."""
        unreadable = self.world.unreadable
        try:
            await self._in_turn(reading)
        except Exception as error:
            if item not in unreadable:
                troubles.warn("cannot read", error, what=str(item.thread))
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

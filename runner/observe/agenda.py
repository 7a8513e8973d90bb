"""Which cards, pull requests and threads are to be read."""

import asyncio
from collections.abc import Awaitable, Iterable
from datetime import UTC, datetime, timedelta

from boards.protocols import Threads
from policies.jobs.work import Resting, Work
from policies.threads import Thread
from runner import clock, troubles
from runner.observe.world import Item, World, state_of
from runner.project import Project
from runner.store.jobs import Jobs

REREADS = 32
"""At most so many items a resync, for what changes without a trace. They take turns."""
SLICE = 4
"""Of those, so many a look, so that they never delay what people just did."""
FIRST_READINGS = 6
"""After a start, so many a look of the jobs that rest with a pull request."""
_NEVER = datetime.min.replace(tzinfo=UTC)


class Agenda:
    def __init__(self, project: Project, world: World, jobs: Jobs) -> None:
        self._project, self._world, self._jobs = project, world, jobs
        self.stale: set[Item] = set()
        self.deferred: frozenset[Thread] = frozenset()
        """Pull requests that the queue is still marking as merged, and that can be read after."""
        self.is_starting = True
        """Until a look has taken all that was never read."""
        self._rereads: list[Item] = []
        self._read_at: dict[Item, datetime] = {}
        self._at_once = asyncio.Semaphore(4)
        self._needed: set[Item] = set()
        self._kept = self._needed
        self._unknown: set[Item] = set()
        self._revision: int | None = None
        """Of the jobs, for as long as what is needed and unknown holds."""

    @property
    def has_rereads(self) -> bool:
        return bool(self._rereads)

    def touch(self, threads: Iterable[Thread]) -> None:
        for thread in threads:
            self.stale |= {Item(thread, "messages"), Item(thread, "state")}

    def is_fresh(self, work: Work) -> bool:
        if self.is_starting and _can_wait(work):
            return False  # An incident shows only when all pull requests have been read.
        needed = self._world.needed_by(work, self._jobs)
        return all(self._world.knows(item) and item not in self.stale for item in needed)

    def due(self) -> set[Item]:
        self._take_stock()
        world, now = self._world, clock.now()
        wanted = self.stale | self._unknown
        world.unreadable = {item: why for item, why in world.unreadable.items() if item in wanted}
        wanted -= {item for item in wanted if item.thread in self.deferred and world.knows(item)}
        return wanted - {item for item, retry in world.unreadable.items() if now < retry.until}

    def plan_rereads(self, feed: Threads) -> None:
        self._take_stock()
        before = clock.now() - timedelta(seconds=feed.pace.reread)
        unplanned = self._needed.difference(self._rereads)
        own = (item for item in unplanned if self._project.threads(item.thread) is feed)
        old = {item: at for item in own if (at := self._read_at.get(item, _NEVER)) <= before}
        self._rereads += sorted(old, key=old.__getitem__)[:REREADS]

    def take(self) -> set[Item]:
        """What to read now. From here on, a write that ends makes its threads stale again."""
        due = self.due() | self._needed.intersection(self._rereads[:SLICE])
        del self._rereads[:SLICE]
        if self.is_starting:
            later = self._postponed()
            due, self.is_starting = due.difference(later), bool(later)
        self.stale -= due
        return {i for i in due if i in self._needed or i != state_of("pull", i.thread.id)}

    async def in_turn(self, reading: Awaitable[None]) -> None:
        async with self._at_once:
            await reading

    async def attempt(self, item: Item, reading: Awaitable[None]) -> bool:
        """One thing that cannot be read holds up only the jobs that need it."""
        try:
            await self.in_turn(reading)
        except Exception as error:
            unreadable = self._world.unreadable
            if item not in unreadable:
                troubles.warn("cannot read", error, what=str(item.thread))
            unreadable[item] = troubles.after_outage(unreadable.get(item), error)
            self.stale.add(item)
            return False
        self._world.unreadable.pop(item, None)
        return True

    def note_read(self, items: set[Item]) -> None:
        """Also after a failure, since the world may have changed in part."""
        if items:
            self._read_at |= dict.fromkeys(items, clock.now())
            self._revision = None

    def forget_the_rest(self) -> None:
        """Of what no job needs. Never while something is being read."""
        self._take_stock()
        if self._kept is not self._needed:
            self._kept = self._needed
            self._world.keep_only(self._needed)
            self._read_at = {i: at for i, at in self._read_at.items() if i in self._needed}

    def _postponed(self) -> set[Item]:
        """Job by job, since who gets a message depends on the card of its thread's owner."""
        world, jobs = self._world, self._jobs
        needs = [(_can_wait(work), set(world.needed_by(work, jobs))) for _, work in jobs.owners()]
        pressing = self.stale.union(*(items for can_wait, items in needs if not can_wait))
        begun = [items for _, items in needs if items & pressing]
        rest = [items for _, items in needs if items & self._unknown and not items & pressing]
        return self._unknown.difference(*begun, *rest[:FIRST_READINGS])

    def _take_stock(self) -> None:
        world, jobs = self._world, self._jobs
        if self._revision != jobs.revision:
            self._needed = {i for _, work in jobs.owners() for i in world.needed_by(work, jobs)}
            self._unknown = {item for item in self._needed if not world.knows(item)}
            self._revision = jobs.revision


def _can_wait(work: Work) -> bool:
    return work.is_candidate and isinstance(work.phase, Resting)

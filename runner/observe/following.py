"""Following what no feed tells of: checks, and the base under a pull request."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from policies.errors import Unavailable
from policies.pulls import PullState
from runner import clock
from runner.git.comparing import advance, is_only_overtaken
from runner.git.mirror import Mirror
from runner.observe.agenda import Agenda
from runner.observe.reader import Reader
from runner.observe.schedule import Schedule
from runner.observe.world import Item, World, state_of
from runner.store.jobs import Jobs

_BASE = "the base"


class Follower:
    def __init__(
        self,
        world: World,
        jobs: Jobs,
        mirror: Mirror,
        reader: Reader,
        agenda: Agenda,
        schedule: Schedule,
    ) -> None:
        self._world, self._jobs, self._mirror = world, jobs, mirror
        self._reader, self._agenda, self._schedule = reader, agenda, schedule

    @property
    def batches(self) -> dict[str, bool]:
        """The commit of each open batch, and whether it awaits its result."""
        queue = self._jobs.queue
        running = {run.number for run in queue.ledger.running}
        return {batch.commit: batch.run in running for batch in queue.watched}

    async def new_batches(self) -> None:
        world, batches = self._world, self.batches
        world.tested = {commit: each for commit, each in world.tested.items() if commit in batches}
        for commit in batches.keys() - world.tested.keys():
            await self._reader.ci.batch(commit)

    async def checks(self, pulls: Collection[str], read: set[Item]) -> None:
        """Of the batches, of the base, and of these pull requests unless they were just read."""
        reader, world = self._reader, self._world
        waiting = {
            id: facts.head_since
            for id in sorted(pulls)
            if (facts := world.pull(id)) and self._is_followed(id)
            if state_of("pull", id) not in read
        }
        commits = [commit for commit, running in self.batches.items() if running]
        pressing = [*commits, *filter(self._jobs.queue.own_batch, waiting)]
        others = {id: since for id, since in waiting.items() if id not in pressing}
        others |= {_BASE: clock.now()} if reader.ci.base_is_unsettled else {}
        for each in self._schedule.take_checks(pressing, others):
            if each in commits:
                await reader.ci.batch(each)
            elif each == _BASE:
                await reader.base()
                await reader.ci.base()
            else:
                await self._agenda.attempt(state_of("pull", each), reader.checks(each))

    async def base(self) -> None:
        """Once it has moved, git is asked only about those that this may concern."""
        world, tip = self._world, self._world.base.tip
        left = {i: f for i, f in world.pulls.items() if f and f.tip != tip and self._is_followed(i)}
        changed = dict.fromkeys(facts.tip for facts in left.values())
        with suppress(Unavailable):
            changed = {old: await advance(self._mirror, old, tip) for old in changed}
        readings = []
        for id, facts in left.items():
            if is_only_overtaken(facts, changed[facts.tip]):
                world.pulls[id] = facts.but(tip=tip, behind=True)
            else:
                reading = self._reader.against_base(id)
                readings.append(self._agenda.attempt(state_of("pull", id), reading))
        await asyncio.gather(*readings)

    def _is_followed(self, id: str) -> bool:
        facts = self._world.pull(id)
        is_open = facts is not None and facts.pull.state is PullState.OPEN
        return is_open and state_of("pull", id) not in self._world.unreadable

"""Following what no feed tells of: checks, and the base under a pull request."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from policies.errors import Unavailable
from policies.pulls import PullState
from runner.git.comparing import advance, is_only_overtaken
from runner.git.mirror import Mirror
from runner.observe.agenda import Agenda
from runner.observe.reader import Reader
from runner.observe.schedule import Schedule
from runner.observe.world import Item, World, state_of
from runner.store.jobs import Jobs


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
        reader, queue, tip = self._reader, self._jobs.queue, self._world.base.tip
        heads = {(id, facts.pull.head) for id in pulls if (facts := self._world.pull(id))}
        waiting = sorted(each for each in heads if self._is_followed(each[0]))
        pressing = [("", commit) for commit, running in self.batches.items() if running]
        pressing += [each for each in waiting if queue.own_batch(each[0])]
        others = [each for each in waiting if each not in pressing]
        others += [("", tip)] if reader.ci.base_is_unsettled else []
        for id, commit in self._schedule.take_checks(pressing, others):
            if id:
                if (item := state_of("pull", id)) not in read:
                    await self._agenda.attempt(item, reader.checks(id))
            elif (id, commit) in pressing:
                await reader.ci.batch(commit)
            else:
                await reader.base()
                await reader.ci.base()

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

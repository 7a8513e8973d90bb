"""Reading what CI says: of pull requests, of the queue's batches and of the base."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from policies import incidents
from policies.pulls import Breakage, Check, CheckState, PullFacts, Results
from runner import clock
from runner.observe.world import World
from runner.project import Project

LOG_TAIL = 64 * 1024
CLUE_TAIL = 8 * 1024
CI_START = timedelta(minutes=1)
"""How long CI may take to announce its checks of a new commit."""


class _Failure(NamedTuple):
    signature: str
    log: str


class CheckReader:
    def __init__(self, project: Project, world: World) -> None:
        self._project, self._forge, self._world = project, project.forge, world
        self._failures: dict[str, _Failure] = {}
        self._tip, self._starting_until = world.base.tip, clock.now()

    @property
    def base_is_unsettled(self) -> bool:
        world, states = self._world, {check.state for check in self._world.base_checks}
        awaited = CheckState.FAILED in states and any(world.pulls.values())
        return awaited or CheckState.PENDING in states or clock.now() < self._starting_until

    async def base(self, only_if_moved: bool = False) -> None:
        """A red base stays red while that check runs again, or an incident would flicker."""
        world, tip = self._world, self._world.base.tip
        if only_if_moved and tip == self._tip:
            return
        checks = await self._forge.checks(tip)
        if tip != self._tip:
            self._tip, self._starting_until = tip, clock.now() + CI_START
        starting = clock.now() < self._starting_until
        names = {check.name for check in checks}
        running = {check.job for check in checks if check.state is CheckState.PENDING}
        red = (check for check in world.base_checks if check.state is CheckState.FAILED)
        standing = (c for c in red if c.job in running or (starting and c.name not in names))
        checks += tuple(check.but(can_rerun=False) for check in standing)
        failures = await self._failed(checks)
        world.base_checks = checks
        world.base_breakages = tuple(Breakage(c.job, each.signature) for c, each in failures)

    async def batch(self, commit: str) -> None:
        checks = await self._forge.checks(commit)
        failures = await self._failed(checks)
        breakages = tuple(Breakage(check.job, each.signature) for check, each in failures)
        log = "\n".join(each.log for _, each in failures[:5])
        self._world.tested[commit] = Results(commit, checks, breakages, log)

    async def pull(self, facts: PullFacts) -> PullFacts:
        facts = facts.but(checks=await self._forge.checks(facts.pull.head))
        breakages = [
            Breakage(c.job, each.signature) for c, each in await self._failed(facts.checks)
        ]
        earlier = self._world.pull(facts.pull.id)
        if breakages and not (earlier and earlier.breakages == tuple(breakages)):
            await self.base()
        if earlier and earlier.pull.head == facts.pull.head:
            # A failure stands while its check runs again, or an incident would flicker.
            running = {check.job for check in facts.checks_that(CheckState.PENDING)}
            breakages += [each for each in earlier.breakages if each.job in running]
        return facts.but(breakages=tuple(breakages))

    def forget_old_logs(self) -> None:
        current = {c.id for each in self._world.pulls.values() if each for c in each.checks}
        current |= {check.id for each in self._world.tested.values() for check in each.checks}
        current |= {check.id for check in self._world.base_checks}
        self._failures = {id: each for id, each in self._failures.items() if id in current}

    async def _failed(self, checks: Iterable[Check]) -> list[tuple[Check, _Failure]]:
        found = []
        for check in (each for each in checks if each.state is CheckState.FAILED):
            if (failure := self._failures.get(check.id)) is None:
                log = (await self._project.check_log(check, LOG_TAIL)).decode(errors="replace")
                clue = f"{check.summary}\n{log[-CLUE_TAIL:]}"
                failure = self._failures[check.id] = _Failure(incidents.signature(check, log), clue)
            found.append((check, failure))
        return found

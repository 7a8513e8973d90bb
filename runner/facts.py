"""Cutting each job's facts from the world."""

from datetime import datetime
from functools import cached_property
from typing import Any

from policies import dependencies, gate, routing
from policies.blockers import AgentAtWork, Blocker, Unreachable
from policies.holds import Hold, Reason
from policies.incidents import incidents, true_causes
from policies.jobs import card, upkeep
from policies.jobs.card import CardFacts
from policies.jobs.mention import MentionFacts
from policies.jobs.queue import Candidate, Queue, QueueFacts
from policies.jobs.work import Work
from policies.pulls import MergeMethod, PullState
from runner.observe.world import World
from runner.settings.file import Settings
from runner.store.jobs import Jobs
from runner.store.tables import JobRow, Kind

QUEUE = "queue"
ALERTS = "alerts"
PAGER = "pager"


class Facts:
    """Good for one moment."""

    def __init__(
        self, settings: Settings, world: World, jobs: Jobs, placed: tuple[Hold, ...], now: datetime
    ) -> None:
        self._settings, self._world, self._jobs = settings, world, jobs
        self._placed, self._now = placed, now

    @cached_property
    def holds(self) -> tuple[Hold, ...]:
        return tuple(hold for hold in self._troubles if hold.in_force(self._now))

    @cached_property
    def _troubles(self) -> tuple[Hold, ...]:
        world = self._world
        # A branch that is built on another shares its faults, so it is no second witness.
        own = (world.pull(work.pull) for _, work in self._jobs.owners() if not work.stack)
        holds = [*self._placed, *incidents(filter(None, own), world.base_checks)]
        if outage := world.outage:
            holds.append(Hold(Reason.CANNOT_READ, outage.since, outage.until, detail=outage.reason))
        return tuple(holds)

    @property
    def queue_state(self) -> Queue:
        state = self._jobs.awake[QUEUE].state
        assert isinstance(state, Queue)
        return state

    def all_holds(self) -> tuple[Hold, ...]:
        """Also the queue's own, and those that are between two tries."""
        halt = self.queue_state.halt
        return true_causes((*self._troubles, halt) if halt else self._troubles)

    def card(self, work: Work, turn: bool = False) -> CardFacts:
        world, key = self._world, work.home.id
        found = world.card(key)
        below = world.dependencies(key)
        cards = {k: each for k in (key, *below) if (each := world.card(k))}
        works = {k: self._jobs.work(routing.card_job(k)) for k in below}
        pulls = {k: facts.pull for k, w in works.items() if w and (facts := world.pull(w.pull))}
        return CardFacts(
            **self._situation(work, turn),
            card=found,
            needs=dependencies.needs(found, cards, pulls) if found else dependencies.Needs(),
            may_stack=self._settings.repo.build_on_dependencies,
            under=world.pull(work.stack.pull) if work.stack else None,
            time_factor=self._settings.time.factor,
        )

    def mention(self, work: Work, turn: bool = False) -> MentionFacts:
        world = self._world
        on = world.card(work.home.id) if work.home.kind == "card" else None
        return MentionFacts(
            **self._situation(work, turn),
            description=next(iter(world.messages.get(work.home, ())), None),
            may_write=not routing.has_own_session(on, world.trust),
        )

    def queue(self, unsettled: set[str]) -> QueueFacts:
        """`unsettled` names the jobs with events that they have not yet seen."""
        world, merge = self._world, self._settings.merge
        candidates = [
            Candidate(facts, self._held(row, work, row.name in unsettled))
            for row, work in self._jobs.owners()
            if (facts := world.pull(work.pull)) and facts.pull.state is not PullState.MERGED
        ]
        candidates.sort(key=lambda candidate: (len(candidate.id), candidate.id))
        # A fast-forward is the only merge that the forge refuses if the base has moved.
        method = MergeMethod(merge.style)
        if method is MergeMethod.MERGE and MergeMethod.FAST_FORWARD in world.abilities.merges:
            method = MergeMethod.FAST_FORWARD
        return QueueFacts(
            gate.Rules(world.base, world.trust, merge.required_checks),
            method if merge.enabled else None,
            tuple(candidates),
            world.merged,
            frozenset(w.pull for _, w in self._jobs.owners() if w.pull) - world.pulls.keys(),
        )

    def unreadable(self, work: Work) -> tuple[Blocker, ...]:
        world = self._world
        if not world.unreadable:
            return ()
        retries = (world.unreadable.get(item) for item in world.needed_by(work, self._jobs))
        return tuple(dict.fromkeys(Unreachable(retry.reason) for retry in retries if retry))

    def _held(self, row: JobRow, work: Work, unsettled: bool) -> tuple[Blocker, ...]:
        if unreadable := self.unreadable(work):
            return unreadable
        if row.kind == Kind.CARD:
            held = tuple(card.holds_back(work, self.card(work)))
        else:
            held = tuple(upkeep.holds_back(work, self.mention(work)))
        return held or ((AgentAtWork(),) if unsettled else ())

    def _situation(self, work: Work, turn: bool) -> dict[str, Any]:
        return {
            "trust": self._world.trust,
            "branch_template": self._settings.repo.branch,
            "pull": self._world.pull(work.pull),
            "turn": turn,
            "holds": self.holds,
            "repairs_keep_approval": self._settings.merge.keep_approval_after_conflicts,
        }

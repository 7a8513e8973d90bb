"""Cutting each job's facts from the world."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from policies import dependencies, gate, routing
from policies.blockers import Blocker, Unreachable
from policies.cards import Column
from policies.holds import Hold, Reason
from policies.incidents import by_its_cause, incidents, true_causes
from policies.jobs.card import CardFacts
from policies.jobs.lanes import OPTIONAL
from policies.jobs.mention import MentionFacts
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Leaving, Situation, Work
from policies.landing.candidates import candidate, unjudged
from policies.landing.state import Candidate, QueueFacts
from policies.pulls import Member, MergeMethod, PullFacts, PullState
from policies.review.results import Lane
from policies.threads import Message
from runner.observe.world import World
from runner.project import Project
from runner.store.jobs import Jobs
from runner.store.tables import JobRow, Kind

ALERTS = "alerts"
PAGER = "pager"


class Facts:
    """Good for one moment."""

    def __init__(
        self, project: Project, world: World, jobs: Jobs, placed: tuple[Hold, ...], now: datetime
    ) -> None:
        self._settings, self._world, self._jobs = project.settings, world, jobs
        self._project = project.folders.root.name
        self._placed, self._now = placed, now

    @cached_property
    def holds(self) -> tuple[Hold, ...]:
        return tuple(hold for hold in self._troubles if hold.in_force(self._now))

    @cached_property
    def _troubles(self) -> tuple[Hold, ...]:
        world = self._world
        # A branch that is built on another shares its faults, so it is no second witness.
        own = (world.pull(work.pull) for _, work in self._jobs.owners() if not work.stack)
        holds = [*self._placed, *incidents(filter(None, own), world.base_checks, world.health)]
        if outage := world.outage:
            holds.append(Hold(Reason.CANNOT_READ, outage.since, outage.until, detail=outage.reason))
        return tuple(holds)

    def all_holds(self) -> tuple[Hold, ...]:
        """Also the queue's own, and those that are between two tries."""
        world, queue = self._world, self._jobs.queue
        named = {hold.subject for hold in self._troubles if hold.reason is Reason.FAILING_ALIKE}
        named |= {check.job for check in world.base_checks if check.id in queue.excused}
        queued = (
            by_its_cause(h, world.base_breakages) for h in queue.troubles if h.subject not in named
        )
        holds = {hold.key: hold for hold in (*self._troubles, *queued)}
        if (override := self._world.override) and override.in_force(self._now):
            holds[override.key] = override
        return true_causes(tuple(holds.values()))

    def of(self, row: JobRow, work: Work, turn: bool) -> Situation:
        cut = {Kind.CARD: self.card, Kind.MENTION: self.mention, Kind.ADOPTION: self.adoption}
        return cut[Kind(row.kind)](work, turn)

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
            closing_below=any(
                self._is_closing(works.get(each.key))
                for each in (found.dependencies if found else ())
                if each.open
            ),
        )

    def mention(self, work: Work, turn: bool = False) -> MentionFacts:
        world = self._world
        on = world.card(work.home.id) if work.home.kind == "card" else None
        about = world.pull(work.home.id) if work.home.kind == "pull" else None
        owner = self._jobs.work(routing.card_job(work.home.id)) if on else None
        if work.home.kind == "pull":
            owner = self._jobs.owner(work.home.id)
        attends = owner and routing.attends(owner, world.card(owner.home.id))
        taken = routing.has_own_session(on, world.trust) or (on and attends)
        return MentionFacts(
            **self._situation(work, turn),
            description=self._description(work),
            about=about.pull if about else None,
            may_write=not taken,
            attendant=owner.name if owner and attends else "",
        )

    def adoption(self, work: Work, turn: bool = False) -> AdoptionFacts:
        world, settings = self._world, self._settings
        return AdoptionFacts(
            **self._situation(work, turn),
            rules=self._rules,
            description=self._description(work),
            lands_batches=MergeMethod(settings.merge.style) in world.abilities.pushes,
            live_url=settings.web.job_url(self._project, work.name) or "",
        )

    def queue(self, unsettled: set[str]) -> QueueFacts:
        """`unsettled` names the jobs with events that they have not yet seen."""
        world, merge = self._world, self._settings.merge
        owners = [(row, work) for row, work in self._jobs.owners() if work.is_candidate]
        candidates = [
            self._candidate(row, work, facts, row.name in unsettled)
            for row, work in owners
            if (facts := world.pull(work.pull)) and facts.pull.state is not PullState.MERGED
        ]
        candidates.sort(key=lambda each: (len(each.id), each.id))
        return QueueFacts(
            self._rules,
            MergeMethod(merge.style) if merge.enabled else None,
            world.abilities,
            tuple(candidates),
            world.merged,
            frozenset(work.pull for _, work in owners if work.pull) - world.pulls.keys(),
            world.base_checks,
            tuple(world.tested.values()),
            self.holds,
            merge.slots,
            timedelta(minutes=merge.ci_minutes),
            merge.precheck,
            tuple(merge.scopes.items()),
            merge.guard_pushes,
        )

    def unreadable(self, work: Work) -> tuple[Blocker, ...]:
        world = self._world
        if not world.unreadable:
            return ()
        retries = (world.unreadable.get(item) for item in world.needed_by(work, self._jobs))
        return tuple(dict.fromkeys(Unreachable(retry.reason) for retry in retries if retry))

    @property
    def _rules(self) -> gate.Rules:
        world, merge = self._world, self._settings.merge
        return gate.Rules(world.base, world.trust, merge.required_checks, merge.approvals or 0)

    def _candidate(self, row: JobRow, work: Work, pull: PullFacts, unsettled: bool) -> Candidate:
        if unreadable := self.unreadable(work):
            return unjudged(pull, *unreadable)
        return candidate(work, self.of(row, work, False), pull, unsettled)

    def _is_closing(self, work: Work | None) -> bool:
        if work is None or work.refusal:
            return False
        pull = self._world.pull(work.pull)
        return work.phase == Leaving(Column.DONE) or bool(
            pull and pull.pull.state is PullState.MERGED
        )

    def _description(self, work: Work) -> Message | None:
        return next(iter(self._world.messages.get(work.home, ())), None)

    def _situation(self, work: Work, turn: bool) -> dict[str, Any]:
        settings, queue = self._settings, self._jobs.queue
        pull, record = self._world.pull(work.pull), queue.by_pull.get(work.pull or "")
        current = pull and record and record.head == pull.pull.head
        return {
            "trust": self._world.trust,
            "branch_template": settings.repo.branch,
            "pull": pull,
            "turn": turn,
            "holds": self.holds,
            "repairs_keep_approval": settings.merge.keep_approval_after_conflicts,
            "ejection": record.ejection if record and current else None,
            "landed": bool(pull and queue.has_landed(Member(pull.pull.id, pull.pull.head))),
            "lanes": tuple(
                lane for lane in Lane if lane is not OPTIONAL or settings.review.cross_file
            ),
            "reviews_own": settings.review.own_prs,
            "attachments": self._world.abilities.attachments,
        }

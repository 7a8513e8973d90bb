"""The only path to the base branch: one pull request at a time, tested on the base's tip."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from policies import blockers as b
from policies import gate
from policies.events import Event, WriteEnded
from policies.holds import Hold, Reason
from policies.jobs.decision import Decision
from policies.notices import Status
from policies.pulls import CheckState, Label, Merged, MergeMethod, PullFacts, PullState
from policies.retry import Retry
from policies.threads import Thread
from policies.value import Value
from policies.writes import (
    Done,
    Land,
    Mismatch,
    Rejected,
    RequestReview,
    SetLabel,
    Sticky,
    UpdateBranch,
    Write,
)

CI_PATIENCE = timedelta(hours=1)
"""After this long, a pull request whose CI does not answer gives up the front."""

BRIEF_REFUSALS = 4
"""A forge may refuse for a moment after a push. That does not cost the front."""

REMEMBERED_LANDINGS = 10

_RESULT_TO_COME = b.NoChecks | b.PendingCheck | b.MissingCheck | b.NotRepeated | b.Unreachable


class Candidate(Value):
    facts: PullFacts
    held: tuple[b.Blocker, ...] = ()
    """By the job that owns the branch."""

    @property
    def id(self) -> str:
        return self.facts.pull.id


class QueueFacts(Value):
    rules: gate.Rules
    method: MergeMethod | None
    """None if merging is left to people."""
    candidates: tuple[Candidate, ...] = ()
    """Oldest first."""
    recently_merged: tuple[Merged, ...] = ()
    unread: frozenset[str] = frozenset()
    """Pull requests in the worker's care that it has not been able to read since it started."""


class Record(Value):
    """The checks that a pull request has had. A new head's may report one after another."""

    pull: str
    reported: frozenset[str] = frozenset()
    passed: frozenset[str] = frozenset()
    """On the head that the queue last updated."""
    updating: str = ""
    updated: str = ""

    def seeing(self, facts: PullFacts) -> "Record":
        record = self.but(reported=self.reported | {check.name for check in facts.checks})
        moved = self.updating not in ("", facts.pull.head)
        return record.but(updating="", updated=facts.pull.head) if moved else record

    def before_update(self, facts: PullFacts) -> "Record":
        passed = frozenset(check.name for check in facts.checks_that(CheckState.PASSED))
        return self.but(passed=passed, updating=facts.pull.head, updated="")


class Queue(Value):
    front: str | None = None
    front_since: datetime | None = None
    refusals: tuple[tuple[str, Retry], ...] = ()
    """By head."""
    invited: frozenset[str] = frozenset()
    """Dropped approvals whose reviewers were asked again."""
    landed: tuple[Merged, ...] = ()
    records: tuple[Record, ...] = ()
    halt: Hold | None = None

    def record(self, candidate: Candidate) -> Record:
        known = (record for record in self.records if record.pull == candidate.id)
        return next(known, Record(candidate.id)).seeing(candidate.facts)


def step(
    queue: Queue, facts: QueueFacts, events: Sequence[Event], now: datetime
) -> Decision[Queue]:
    for event in events:
        queue = _absorb(queue, event, now)
    heads = {candidate.facts.pull.head for candidate in facts.candidates}
    queue = queue.but(refusals=tuple(each for each in queue.refusals if each[0] in heads))
    unread = tuple(record for record in queue.records if record.pull in facts.unread)
    queue = queue.but(records=(*map(queue.record, facts.candidates), *unread))
    if queue.halt and queue.halt.subject != facts.rules.base.tip:
        queue = queue.but(halt=None)

    blockers = {c.id: tuple(_blockers(queue, c, facts, now)) for c in facts.candidates}
    front = _front(queue, facts, blockers, now)
    if (front.id if front else None) != queue.front:
        queue = queue.but(front=front.id if front else None, front_since=now)

    writes: list[Write] = []
    if front and facts.method and not blockers[front.id]:
        writes.append(_advance(front.facts, facts.rules, facts.method))
        if isinstance(writes[0], UpdateBranch):
            records = (
                r.before_update(front.facts) if r.pull == front.id else r for r in queue.records
            )
            queue = queue.but(front_since=now, records=tuple(records))
            blockers[front.id] = (b.BehindBase(),)
    dropped = {
        blocker.review: RequestReview(pull, blocker.who)
        for pull, reasons in blockers.items()
        for blocker in reasons
        if isinstance(blocker, b.ApprovalDropped)
    }
    writes += [write for review, write in dropped.items() if review not in queue.invited]
    queue = queue.but(invited=frozenset(dropped))

    for candidate in facts.candidates:
        if front and candidate is not front and not blockers[candidate.id]:
            blockers[candidate.id] = (b.QueuedBehind(front.id),)
        writes += _views(candidate, blockers[candidate.id], at_front=candidate is front)
    return Decision(
        queue,
        tuple(writes),
        blockers={Thread("pull", pull): reasons for pull, reasons in blockers.items()},
        wake=min((at for at in _deadlines(queue, blockers) if at > now), default=None),
    )


def may_land(queue: Queue, facts: QueueFacts, land: Land, now: datetime) -> bool:
    """The whole gate once more, for the moment before the merge is sent."""
    return facts.rules.base.tip == land.tip and any(
        (candidate.id, candidate.facts.pull.head) == (land.pull, land.head)
        and gate.is_on_tip(candidate.facts, facts.rules)
        and not any(_blockers(queue, candidate, facts, now))
        for candidate in facts.candidates
    )


def _absorb(queue: Queue, event: Event, now: datetime) -> Queue:
    match event:
        case WriteEnded(Land(head=head) | UpdateBranch(head=head), Rejected(reason)):
            refusals = dict(queue.refusals)
            refusals[head] = Retry.after(refusals.get(head), reason, now)
            return queue.but(refusals=tuple(refusals.items()))
        case WriteEnded(Land(head=head, checks=checks), Done()):
            return queue.but(landed=(*queue.landed, Merged(head, checks))[-REMEMBERED_LANDINGS:])
        case WriteEnded(Land(pull=pull), Mismatch(commit)):
            return queue.but(halt=Hold(Reason.UNTESTED_BASE, now, subject=commit, detail=pull))
        case _:
            return queue


def _customary(queue: Queue, facts: QueueFacts) -> frozenset[str]:
    # After a fast-forward the base's checks report on the very same commit, so for its own
    # landings the queue trusts what it saw at the time.
    own = {merged.head: merged.checks for merged in queue.landed}
    seen = [own.get(merged.head, merged.checks) for merged in facts.recently_merged]
    return frozenset.intersection(*seen) if seen else frozenset()


def _blockers(
    queue: Queue, candidate: Candidate, facts: QueueFacts, now: datetime
) -> Iterator[b.Blocker]:
    record = queue.record(candidate)
    rules = facts.rules.but(
        customary_checks=_customary(queue, facts) | record.reported,
        to_repeat=record.passed if record.updated == candidate.facts.pull.head else frozenset(),
    )
    yield from gate.blockers(candidate.facts, rules, now)
    yield from candidate.held
    if facts.method is None:
        yield b.MergingOff()
    if queue.halt:
        yield b.OnHold(queue.halt)
    refusal = dict(queue.refusals).get(candidate.facts.pull.head)
    if refusal and now < refusal.until:
        yield b.WriteRefused(refusal.reason)


def _front(
    queue: Queue, facts: QueueFacts, blockers: dict[str, tuple[b.Blocker, ...]], now: datetime
) -> Candidate | None:
    """The one that is being tested keeps its place. Else one that needs no further run."""
    for candidate in facts.candidates:
        if candidate.id == queue.front and queue.front_since:
            refusal = dict(queue.refusals).get(candidate.facts.pull.head)
            brief = refusal is not None and refusal.count <= BRIEF_REFUSALS
            if now < queue.front_since + CI_PATIENCE and all(
                isinstance(each, _RESULT_TO_COME) or (brief and isinstance(each, b.WriteRefused))
                for each in blockers[candidate.id]
            ):
                return candidate
    ready = [candidate for candidate in facts.candidates if not blockers[candidate.id]]
    return min(ready, key=lambda c: not gate.is_on_tip(c.facts, facts.rules), default=None)


def _advance(facts: PullFacts, rules: gate.Rules, method: MergeMethod) -> Write:
    pull = facts.pull
    if not gate.is_on_tip(facts, rules):
        return UpdateBranch(pull.id, pull.branch, pull.head, rules.base.tip)
    checks = frozenset(check.name for check in facts.checks)
    return Land(pull.id, pull.head, rules.base.tip, method, checks)


def _views(
    candidate: Candidate, blockers: tuple[b.Blocker, ...], at_front: bool
) -> Iterator[Write]:
    pull = candidate.facts.pull
    yield Sticky(Thread("pull", pull.id), "status", Status(blockers))
    label = _label(blockers, at_front) if pull.state is PullState.OPEN else None
    shown = frozenset(name for name in pull.labels if name in set(Label))
    if shown != ({label} if label else set()):
        yield SetLabel(pull.id, label, shown)


def _label(blockers: tuple[b.Blocker, ...], at_front: bool) -> Label:
    kinds = {type(blocker) for blocker in blockers}
    if b.AwaitsAnswer in kinds:
        return Label.NEEDS_HUMAN
    if kinds & {b.Conflicts, b.RedCheck}:
        return Label.NEEDS_REPAIR
    if any(blocker.on is b.Party.REVIEWER for blocker in blockers):
        return Label.AWAITING_APPROVAL
    return Label.MERGE_QUEUED if at_front or b.QueuedBehind in kinds else Label.MERGE_READY


def _deadlines(queue: Queue, blockers: dict[str, tuple[b.Blocker, ...]]) -> Iterator[datetime]:
    if queue.front and queue.front_since:
        yield queue.front_since + CI_PATIENCE
    yield from (refusal.until for _, refusal in queue.refusals)
    for reasons in blockers.values():
        yield from (r.until for r in reasons if isinstance(r, b.MissingCheck) and r.until)

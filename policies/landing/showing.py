"""What people see of the queue: each pull request's status and label."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from policies import blockers as b
from policies.holds import Reason
from policies.jobs.decision import Decision
from policies.landing import admission, moves
from policies.landing.admission import Reasons
from policies.landing.state import Queue, QueueFacts
from policies.notices import HasLanded, Status
from policies.pulls import Label, PullRequest, PullState
from policies.review.adoption import Stage
from policies.threads import Thread
from policies.writes import RequestReview, SetLabel, SetRef, Sticky, Write

BUSY_FROM = 3
"""Ready pull requests from which people's pre-push hooks refuse a direct push."""
BUSY_REF = "refs/cardcrew/busy/"
OVERRIDE_REF = "refs/cardcrew/override"
_NOT_YET_FOR_PEOPLE = b.UnderReview | b.NeedsInfo | b.NeedsFollowUp
_FOR_NO_AGENT = {
    *(b.AwaitsAnswer, b.NeedsFollowUp, b.CannotUpdate, b.NotShownMerged),
    *(b.WrongBase, b.NothingToMerge, b.WriteRefused),
}


def show(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    found = admission.reasons(queue, facts, now)
    shown = {id: _first_things(reasons) for id, reasons in found.items()}
    shown |= dict(_places(queue, facts, found, now))
    shown |= {
        each.step.pull: (b.NotShownMerged(each.step.after, each.refusal.reason),)
        for each in queue.unmarked
        if each.refusal and each.refusal.count > 1 and each.step.pull in facts.by_id
    }
    writes: list[Write] = []
    for id, reasons in shown.items():
        writes.append(Sticky(Thread("pull", id), "status", Status(reasons)))
        label = _label(reasons, id in queue.by_pull and queue.by_pull[id].queued)
        writes += _labelling(facts.by_id[id].facts.pull, label) if facts.abilities.labels else ()
    # One that was pushed to in the last instant has landed only in part, and still waits.
    writes += [each for each in _landings(queue) if each.thread.id not in shown]
    blockers = {Thread("pull", id): reasons for id, reasons in shown.items()}
    invited = _invite(queue, found)
    return invited + Decision(invited.state, tuple(writes), blockers=blockers)


def signal(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    """A ref on the forge tells the hooks, which thus need no token."""
    ready = sum(record.queued for record in queue.records)
    busy = facts.guards_pushes and (ready >= BUSY_FROM or bool(queue.watched))
    if busy == queue.busy:
        return Decision(queue)
    base = facts.rules.base
    return Decision(
        queue.but(busy=busy), (SetRef(BUSY_REF + base.name, base.tip if busy else None),)
    )


def _first_things(reasons: tuple[b.Blocker, ...]) -> tuple[b.Blocker, ...]:
    """Nobody is asked to review what the model is still at."""
    if any(isinstance(each, _NOT_YET_FOR_PEOPLE) for each in reasons):
        tested = any(isinstance(each, b.UnderReview) and each.stage is Stage.CI for each in reasons)
        kinds = _NOT_YET_FOR_PEOPLE | b.OnHold | b.WaitsForSlot | b.ChangesRequested
        return tuple(r for r in reasons if isinstance(r, kinds) or (tested and r.on is b.Party.CI))
    return reasons


def _places(
    queue: Queue, facts: QueueFacts, found: Reasons, now: datetime
) -> Iterator[tuple[str, tuple[b.Blocker, ...]]]:
    """Times count from the latest start, not from now, or every step would edit every status."""
    running = [batch for run in queue.ledger.running if (batch := queue.batch(run.number))]
    tested = {id: batch for batch in reversed(running) for id in batch.ids}
    line = admission.line(queue, facts, found)
    line.sort(key=lambda entry: (entry.id not in tested, not entry.urgent))
    troubles = (
        h for h in queue.troubles if h.reason in (Reason.CI_SILENT, Reason.BASE_FAILS_ALONE)
    )
    stopped = (*moves.stoppages(queue, facts, now), *map(b.OnHold, troubles))
    ci, latest = moves.ci_time(queue), max((batch.started for batch in running), default=None)
    batching, slots = admission.lands_batches(queue, facts), moves.slots(queue, facts)
    for place, entry in enumerate(line, 1):
        if entry.id not in found:
            continue
        if stopped or latest is None:
            yield entry.id, (*found[entry.id], *stopped)
        elif batch := tested.get(entry.id):
            at = _rounded(batch.started + ci)
            yield entry.id, (*found[entry.id], b.InQueue(place, at, batch.pull, tested=True))
        else:
            behind = place - len(tested)
            at = _rounded(
                latest
                + ci * (1 + (queue.ledger.rounds_until(behind, slots) if batching else behind))
            )
            obstacle = "" if batching else facts.abilities.obstacle
            yield entry.id, (*found[entry.id], b.InQueue(place, at, obstacle=obstacle))


def _rounded(moment: datetime) -> datetime:
    return (moment + timedelta(minutes=1)).replace(second=0, microsecond=0)


def _label(reasons: Sequence[b.Blocker], queued: bool) -> Label:
    kinds = {type(blocker) for blocker in reasons}
    if queued:
        return Label.MERGE_QUEUED
    if kinds & _FOR_NO_AGENT:
        return Label.NEEDS_HUMAN
    if b.UnderReview in kinds:
        return Label.REVIEWING
    if b.NeedsInfo in kinds:
        return Label.NEEDS_INFO
    if kinds & {b.Conflicts, b.RedCheck, b.Ejected}:
        return Label.NEEDS_REPAIR
    if any(blocker.on is b.Party.REVIEWER for blocker in reasons):
        return Label.AWAITING_APPROVAL
    return Label.MERGE_READY


def _labelling(pull: PullRequest, label: Label) -> Iterator[SetLabel]:
    wanted = label if pull.state is PullState.OPEN else None
    if pull.status_labels != ({wanted} if wanted else set()):
        yield SetLabel(pull.id, wanted, pull.status_labels)


def _landings(queue: Queue) -> Iterator[Sticky]:
    for landing in queue.landings:
        for step in landing.steps if not landing.settled else ():
            notice = HasLanded(step.after, landing.batch, landing.results, landing.flaky)
            yield Sticky(Thread("pull", step.pull), "status", notice)


def _invite(queue: Queue, found: Reasons) -> Decision[Queue]:
    """Where protection dropped an approval, its reviewer is asked once."""
    dropped = {
        blocker.review: RequestReview(pull, blocker.who)
        for pull, reasons in found.items()
        for blocker in reasons
        if isinstance(blocker, b.ApprovalDropped)
    }
    writes = tuple(write for review, write in dropped.items() if review not in queue.invited)
    return Decision(queue.but(invited=frozenset(dropped)), writes)

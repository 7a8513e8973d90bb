"""Carrying out the moves that the policy chooses, as far as the gate allows."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from policies import blockers as b
from policies import gate, history
from policies.holds import Reason, Scope
from policies.jobs.decision import Decision
from policies.landing import admission, batches
from policies.landing.admission import Reasons
from policies.landing.state import Batch, Queue, QueueFacts
from policies.pulls import MergeMethod
from policies.queue import choosing
from policies.writes import Land

FIRST_GUESS = timedelta(minutes=10)
"""Of how long CI takes."""


def play(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    decision, found = Decision(queue), admission.reasons(queue, facts, now)
    while not stoppages(queue, facts, now):
        entries = admission.entries(queue, facts, found)
        free = 0 if _is_silenced(queue, now) else slots(queue, facts)
        match choosing.next_move(queue.ledger, entries, free, now, ci_time(queue)):
            case None:
                break
            case choosing.Cancel(run):
                decision += batches.cancel(queue, run, now)
            case choosing.Start(ids):
                decision += batches.start(queue, facts, ids, entries, now)
            case choosing.Eject(id, runs):
                decision += _eject(queue, id, runs, now)
                # Those that were to land behind it must leave too.
                decision += admission.admit(decision.state, facts, now)
                found = admission.reasons(decision.state, facts, now)
            case choosing.Land(ids, run) if any(found.get(id) != () for id in ids):
                break  # Whatever keeps one in the queue without passing the gate is brief.
            case choosing.Land(ids, run):
                land = _landing(queue, facts, ids, queue.batch(run))
                if is_sound(queue, facts, land, found, now):
                    return decision + Decision(queue, (land,))
                if run is None:
                    break
                decision += Decision(queue.dropping(run))
        queue = decision.state
    return decision


def is_sound(queue: Queue, facts: QueueFacts, land: Land, found: Reasons, now: datetime) -> bool:
    """Whether it moves the base to a tree that passed, with nothing in it but what was approved."""
    if facts.rules.base.tip != land.tip:
        return False
    for position, member in enumerate(land.members):
        if found.get(member.pull) != () or facts.by_id[member.pull].member != member:
            return False
        earlier = {each.pull for each in land.members[:position]}
        if not earlier.issuperset(pull for _, pull in facts.by_id[member.pull].after):
            return False
    if [member.head for member in land.members] == [land.tested]:
        return gate.is_on_tip(facts.by_id[land.members[0].pull].facts, facts.rules)
    # Git has the last word: the members, merged into the tip, must give the tested tree.
    batch = queue.batch(land.run)
    return bool(
        batch and batch.commit == land.tested and not batches.outstanding(batch, facts, now)
    )


def stoppages(queue: Queue, facts: QueueFacts, now: datetime) -> tuple[b.Blocker, ...]:
    """Why nothing moves, though everyone keeps their place and every result stands."""
    found: list[b.Blocker] = [b.OnHold(hold) for hold in facts.held_in(Scope.EVERYTHING)]
    if queue.refusal and now < queue.refusal.until:
        found.append(b.WriteRefused(queue.refusal.reason))
    return tuple(found)


def slots(queue: Queue, facts: QueueFacts) -> int:
    wary = facts.held_in(Scope.PARALLELISM) or queue.silences >= batches.SILENCES
    return facts.slots if facts.may_push and not wary else 1


def ci_time(queue: Queue) -> timedelta:
    return queue.ci_time or FIRST_GUESS


def _is_silenced(queue: Queue, now: datetime) -> bool:
    return any(h.reason is Reason.CI_SILENT and h.in_force(now) for h in queue.troubles)


def _landing(queue: Queue, facts: QueueFacts, ids: Sequence[str], batch: Batch | None) -> Land:
    members, tip = tuple(facts.by_id[id].member for id in ids), facts.rules.base.tip
    style = facts.style or MergeMethod.MERGE
    run, merge = batch.run if batch else None, facts.forge_merge
    if batch and not batch.own:
        known = frozenset(check.name for check in facts.results(batch.commit).checks)
        return Land(members, tip, batch.commit, style, known, by_push=True, run=run)
    known = frozenset(check.name for check in facts.by_id[ids[0]].facts.checks)
    if merge is MergeMethod.FAST_FORWARD or (merge and not facts.may_push):
        return Land(members, tip, members[0].head, merge, known, run=run)
    return Land(members, tip, members[0].head, style, known, by_push=True, run=run)


def _eject(queue: Queue, id: str, runs: Sequence[int], now: datetime) -> Decision[Queue]:
    evidence = [batch for run in runs if (batch := queue.batch(run))]
    checks = evidence[-1].failed if evidence else ()
    ejection = b.Ejected(tuple(batch.pull for batch in evidence if batch.pull), checks)
    record = queue.by_pull[id].but(queued=False, ejection=ejection, ejected_at=now)
    return Decision(
        queue.with_record(record).but(ledger=queue.ledger.ejected(id)),
        history=(history.Ejected(id, ", ".join(check.name for check in checks)),),
    )

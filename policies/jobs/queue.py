"""The only path to the base branch. `policies.queue` chooses; `policies.landing` keeps it safe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from policies.blockers import MissingCheck
from policies.events import Event
from policies.holds import Scope
from policies.jobs.decision import Decision
from policies.landing import admission, aftermath, batches, moves, receipts, showing
from policies.landing.state import Queue, QueueFacts
from policies.queue.choosing import next_deadline
from policies.writes import Land

_SEEING = (admission.take_note, aftermath.watch_base)
_STEPS = (
    *_SEEING,
    aftermath.mark_again,
    admission.admit,
    batches.advance,
    aftermath.watch_base,  # A test of the base alone may just have ended.
    batches.tidy,
    admission.admit,  # One whose own test went unanswered has no place left to keep.
    moves.play,
    batches.tidy,
    showing.signal,
    showing.show,
)


def step(
    queue: Queue, facts: QueueFacts, events: Sequence[Event], now: datetime
) -> Decision[Queue]:
    decision = Decision(queue)
    for event in events:
        decision += receipts.absorb(decision.state, event, now)
    for part in _STEPS:
        decision += part(decision.state, facts, now)
    return replace(
        decision,
        sessions=tuple(batches.sessions(decision.state, facts)),
        wake=min((at for at in _deadlines(decision, facts) if at and at > now), default=None),
    )


def may_land(queue: Queue, facts: QueueFacts, land: Land, now: datetime) -> bool:
    """The whole gate once more, on facts that were read a moment ago."""
    for part in _SEEING:
        queue = part(queue, facts, now).state
    paused, found = facts.held_in(Scope.EVERYTHING), admission.reasons(queue, facts, now)
    return not paused and moves.is_sound(queue, facts, land, found, now)


def _deadlines(decision: Decision[Queue], facts: QueueFacts) -> Iterator[datetime | None]:
    queue = decision.state
    yield next_deadline(queue.ledger, moves.ci_time(queue))
    yield queue.refusal.until if queue.refusal else None
    yield from (hold.until for hold in queue.troubles)
    yield from (each.refusal.until for each in queue.unmarked if each.refusal)
    for batch in queue.batches:
        if not batch.retired:
            yield from (batch.started + facts.patience, batch.started + batches.NO_CHECKS_WAIT)
    for record in queue.records:
        yield record.refusal.until if record.refusal else None
        yield record.unreadable_since and record.unreadable_since + admission.UNREADABLE_GRACE
    for reasons in decision.blockers.values():
        yield from (each.until for each in reasons if isinstance(each, MissingCheck))

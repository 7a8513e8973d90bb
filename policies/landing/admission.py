"""Who is in the queue: those that pass the gate, and those whose own test is under way."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from policies import blockers as b
from policies import gate
from policies.history import Enqueued, Flaked, Happening
from policies.holds import Reason, Scope
from policies.jobs.decision import Decision
from policies.landing.state import Candidate, Queue, QueueFacts, Record
from policies.pulls import CheckState, Label
from policies.queue.ledger import Entry

BRIEF_REFUSALS = 4
"""A forge may refuse for a moment after a push. That does not cost a pull request its place."""
UNREADABLE_GRACE = timedelta(minutes=5)
UNSCOPED = "other"
_UNREAD = (b.Unreachable("It has not been read yet."),)
_RESULT_TO_COME = b.NoChecks | b.PendingCheck | b.MissingCheck | b.NotRepeated

Reasons = Mapping[str, tuple[b.Blocker, ...]]
"""By pull request."""


def candidates(queue: Queue, facts: QueueFacts) -> list[Candidate]:
    """A forge takes a moment to show as merged what was pushed."""
    return [each for each in facts.candidates if not queue.has_landed(each.member)]


def take_note(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    """Bring the records up to date. Runs that held a changed pull request say nothing more."""
    records = [record for record in queue.records if record.pull in facts.unread]
    changed = queue.by_pull.keys() - facts.unread - facts.by_id.keys()
    history: list[Happening] = []
    for candidate in candidates(queue, facts):
        known = queue.by_pull.get(candidate.id, Record(candidate.id))
        records.append(record := _seeing(known, candidate))
        if record.head != known.head and not (known.updating and queue.own_batch(record.pull)):
            changed.add(record.pull)
        if record.head == known.head:
            history += (Flaked(name, f"#{record.pull}") for name in known.red - record.red)
    ledger = queue.ledger
    for id in sorted(changed & queue.by_pull.keys()):
        ledger = ledger.left(id)
    records = [record.but(apart=record.apart - changed) for record in records]
    return Decision(queue.but(records=tuple(records), ledger=ledger), history=tuple(history))


def reasons(queue: Queue, facts: QueueFacts, now: datetime) -> Reasons:
    """Why each may not land now. A dependency that may land too is no reason where batches do."""
    customary = _customary(queue, facts)
    found = {
        each.id: tuple(dict.fromkeys(_blockers(queue, each, facts, customary, now)))
        for each in candidates(queue, facts)
    }
    waiting = [facts.by_id[id] for id in found] if facts.may_push else []
    while freed := [each for each in waiting if _only_follows(each, found)]:
        found |= {each.id: () for each in freed}
        waiting = [each for each in waiting if found[each.id]]
    return found


def admit(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    found, records, history = reasons(queue, facts, now), [], []
    for record in queue.records:
        blockers = found.get(record.pull, _UNREAD)
        unreadable = any(isinstance(each, b.Unreachable) for each in blockers)
        since = (record.unreadable_since or now) if unreadable else None
        if since:
            stays = now < since + UNREADABLE_GRACE
        else:
            stays = all(_passes(queue, record, each) for each in blockers)
        queued = not blockers or (record.queued and stays)
        if queued and record.since is None:
            record = record.but(since=now)
            history.append(Enqueued(record.pull))
        records.append(record.but(queued=queued, unreadable_since=since))
    ledger = queue.ledger.only({record.pull for record in records if record.queued})
    return Decision(queue.but(records=tuple(records), ledger=ledger), history=tuple(history))


def entries(queue: Queue, facts: QueueFacts, found: Reasons) -> list[Entry]:
    """Oldest first. Where no batch can land, only the one whose turn it is."""
    waiting = line(queue, facts, found)
    if lands_batches(queue, facts):
        return waiting
    tried = {id for run in queue.ledger.runs for id in run.members}
    waiting.sort(key=lambda each: (each.id not in tried, not each.urgent, not each.green_on_tip))
    return waiting[:1]


def line(queue: Queue, facts: QueueFacts, found: Reasons) -> list[Entry]:
    records = sorted(
        (record for record in queue.records if record.queued),
        key=lambda record: (record.since, len(record.pull), record.pull),
    )
    return [_entry(queue, record, facts, found) for record in records]


def lands_batches(queue: Queue, facts: QueueFacts) -> bool:
    """One that is open may still land, since a lost right to push is often given back."""
    return facts.may_push or any(len(batch.members) > 1 for batch in queue.watched)


def _entry(queue: Queue, record: Record, facts: QueueFacts, found: Reasons) -> Entry:
    if (candidate := facts.by_id.get(record.pull)) is None:
        return Entry(record.pull, apart=record.apart)
    return Entry(
        record.pull,
        urgent=_is_urgent(queue, candidate),
        needs=frozenset(pull for _, pull in candidate.after),
        apart=record.apart,
        green_on_tip=not found.get(record.pull) and gate.is_on_tip(candidate.facts, facts.rules),
        scopes=frozenset(_scopes(candidate.facts.paths, facts)),
        paths=candidate.facts.paths,
    )


def _scopes(paths: frozenset[str], facts: QueueFacts) -> Iterator[str]:
    for path in paths if facts.scopes else ():
        yield from [
            name
            for name, globs in facts.scopes
            if any(fnmatchcase(path, g) or path.startswith(g.rstrip("/") + "/") for g in globs)
        ] or [UNSCOPED]


def _seeing(record: Record, candidate: Candidate) -> Record:
    facts, head = candidate.facts, candidate.facts.pull.head
    if head != record.head:
        record = record.but(head=head, red=frozenset(), apart=frozenset(), refusal=None)
        record = record.but(ejection=None, updating="", updated=head if record.updating else "")
    pleas = (each for each in facts.pull.labellings if each.label == Label.MERGE_READY)
    if record.ejected_at and any(not p.removed and p.at > record.ejected_at for p in pleas):
        record = record.but(ejection=None)
    failed, passed = (
        {check.name for check in facts.checks_that(state)}
        for state in (CheckState.FAILED, CheckState.PASSED)
    )
    return record.but(
        reported=record.reported | {check.name for check in facts.checks},
        red=(record.red | failed) - passed,
        approved_at=max((review.at for review in facts.pull.reviews), default=None),
    )


def _customary(queue: Queue, facts: QueueFacts) -> frozenset[str]:
    # After a fast-forward the base's checks report on the very same commit, so for its own
    # landings the queue trusts what it saw at the time.
    own = {step.after: landing.known for landing in queue.landings for step in landing.steps}
    seen = [own.get(merged.head, merged.checks) for merged in facts.recently_merged]
    return frozenset.intersection(*seen) if seen else frozenset()


def _blockers(
    queue: Queue, candidate: Candidate, facts: QueueFacts, customary: frozenset[str], now: datetime
) -> Iterator[b.Blocker]:
    record, pull = queue.by_pull[candidate.id], candidate.facts
    rules = facts.rules.but(
        customary_checks=customary | record.reported,
        to_repeat=record.passed if record.updated == record.head else frozenset(),
    )
    yield from facts.gated(candidate.id, rules, now)
    yield from candidate.held
    if record.ejection:
        yield record.ejection
    if facts.style is None:
        yield b.MergingOff()
    elif not (facts.forge_merge or lands_batches(queue, facts)):
        yield b.CannotMerge(facts.abilities.obstacle)
    elif pull.behind and not (pull.pull.is_writable or lands_batches(queue, facts)):
        yield b.CannotUpdate(facts.abilities.obstacle)
    shown = {each.hold.key for each in candidate.held if isinstance(each, b.OnHold)}
    for hold in queue.troubles:
        red = hold.reason is Reason.RED_BASE and not _may_fix_the_base(queue, candidate, facts)
        if (red or hold.scope is Scope.MERGING) and hold.key not in shown:
            yield b.OnHold(hold)
    if record.refusal and now < record.refusal.until:
        yield b.WriteRefused(record.refusal.reason)


def _is_urgent(queue: Queue, candidate: Candidate) -> bool:
    return candidate.urgent or candidate.id in queue.reverts


def _may_fix_the_base(queue: Queue, candidate: Candidate, facts: QueueFacts) -> bool:
    """A check that runs only on the base cannot show that, so a person's word must do."""
    passed = {check.job for check in candidate.facts.checks_that(CheckState.PASSED)}
    shown = all(check.job in passed for check in facts.red_on_base)
    return _is_urgent(queue, candidate) or (shown and gate.is_on_tip(candidate.facts, facts.rules))


def _only_follows(candidate: Candidate, found: Reasons) -> bool:
    met = {blocker for blocker, pull in candidate.after if found.get(pull) == ()}
    return met.issuperset(found[candidate.id])


def _passes(queue: Queue, record: Record, blocker: b.Blocker) -> bool:
    """Whether it is a wait that the queue itself brought about."""
    if isinstance(blocker, b.WriteRefused):
        return record.refusal is not None and record.refusal.count <= BRIEF_REFUSALS
    return isinstance(blocker, _RESULT_TO_COME) and queue.own_batch(record.pull) is not None

"""A batch's life: built, prechecked, opened for CI, judged, and cleared away."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from policies import blockers as b
from policies import gate
from policies.branches import BRANCHES
from policies.history import RunEnded
from policies.holds import Hold, Reason, Scope
from policies.incidents import HOST_EXCUSES, explains
from policies.jobs.decision import Decision
from policies.landing import admission
from policies.landing.admission import Reasons
from policies.landing.state import Batch, Queue, QueueFacts
from policies.notices import BatchOpened
from policies.pulls import Check, CheckState, Member
from policies.queue.ledger import Entry
from policies.sessions import (
    Brief,
    Checkout,
    Ending,
    Failed,
    Finished,
    Kept,
    RunCommand,
    SessionSpec,
)
from policies.writes import (
    BuildBatch,
    ClosePull,
    DeleteBranch,
    Discard,
    MarkMerged,
    OpenPull,
    Rerun,
    SetRef,
    UpdateBranch,
    Write,
)

SILENCES = 3
"""Runs in a row without an answer that pause the queue."""
NO_CHECKS_WAIT = timedelta(minutes=5)
PRECHECK = "merge.precheck"


def start(
    queue: Queue, facts: QueueFacts, ids: Sequence[str], entries: Sequence[Entry], now: datetime
) -> Decision[Queue]:
    """A suspect is not tested on its own branch, where red would start a repair too soon."""
    depth, ledger = queue.ledger.depth(ids), queue.ledger.started(ids, now)
    lone = facts.by_id.get(ids[0]) if len(ids) == len(entries) == 1 else None
    own = (
        lone is not None
        and lone.facts.pull.is_writable
        and not (facts.may_push and (depth or ledger.base_is_red))
    )
    # The base alone must face the jobs that the suspects failed.
    scoped = ids or [id for run in ledger.reds for id in run.members] or [e.id for e in entries]
    scopes = {scope for each in entries if each.id in scoped for scope in each.scopes}
    batch = Batch(
        ledger.runs[-1].number,
        tuple(_member(queue, facts, id) for id in ids),
        facts.rules.base.tip,
        now,
        own,
        depth,
        tuple(sorted(scopes)),
        cleared=facts.precheck is None,
    )
    queue = queue.but(ledger=ledger).with_batch(batch)
    if own and batch.cleared:
        return _hand_to_ci(queue, batch, facts)
    return Decision(queue, (BuildBatch(workspace(batch), batch.tip, batch.members, now),))


def advance(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    """Take each batch that is under way one step further."""
    decision = Decision(queue)
    found = admission.reasons(queue, facts, now) if queue.ledger.running else {}
    for run in queue.ledger.running:
        if (batch := queue.batch(run.number)) and not run.void:
            decision += _advance(decision.state, batch, facts, found, now)
    return decision


def prechecked(
    queue: Queue, batch: Batch, ending: Ending, changes: Kept | None, now: datetime
) -> Decision[Queue]:
    """A command that changes the tree has found generated files that are out of date."""
    match ending:
        case Finished() if changes is None:
            return Decision(queue.with_batch(batch.but(prechecks=0, cleared=True, started=now)))
        case Finished():
            stale = ", ".join(changes.paths[:20]) if changes else ""
            evidence = f"Generated files are out of date. Run the precheck, and commit: {stale}"
        case Failed(cause, evidence):
            evidence = evidence or cause
        case _:
            return Decision(queue.with_batch(batch.but(prechecks=batch.prechecks + 1)))
    failure = Check(PRECHECK, CheckState.FAILED, job=PRECHECK, summary=evidence[-2000:])
    queue = queue.with_batch(batch.but(prechecks=0, failed=(failure,)))
    return Decision(queue.but(ledger=queue.ledger.ended(batch.run, False, now, evidence)))


def sessions(queue: Queue, facts: QueueFacts) -> Iterator[SessionSpec]:
    for batch in queue.batches:
        if batch.prechecks and facts.precheck and not batch.retired:
            checkout = Checkout(f"{BRANCHES}precheck", cut=batch.commit)
            brief = Brief(RunCommand(facts.precheck), (), None)
            yield SessionSpec(session(batch), workspace(batch), checkout, brief)


def workspace(batch: Batch) -> str:
    return f"batch-{batch.run}"


def session(batch: Batch) -> str:
    return f"{workspace(batch)}.{batch.prechecks}"


def outstanding(batch: Batch, facts: QueueFacts, now: datetime) -> tuple[b.Blocker, ...]:
    """Why its commit is not green. It must really pass what passed on its members."""
    rules = facts.rules.but(to_repeat=batch.expected)
    return tuple(gate.ci(facts.results(batch.commit).checks, batch.started, rules, now))


def cancel(queue: Queue, run: int, now: datetime) -> Decision[Queue]:
    batch = queue.batch(run)
    history = (_record(batch, None, now),) if batch and batch.pushed else ()
    return Decision(queue.dropping(run), history=history)


def tidy(queue: Queue, facts: QueueFacts, now: datetime) -> Decision[Queue]:
    """Close the batches that can no longer land. Red ones are remembered, as evidence."""
    runs = {run.number: run for run in queue.ledger.runs}
    batches, writes = [], list[Write]()
    for batch in queue.batches:
        run = runs.get(batch.run)
        if not batch.retired and not (run and (run.passed is None or (run.passed and run.on_tip))):
            writes += _clearing(queue, batch)
            batch = batch.but(retired=True, own=False, prechecks=0)
        if run:
            batches.append(batch)
    return Decision(queue.but(batches=tuple(batches)), tuple(writes))


def _member(queue: Queue, facts: QueueFacts, id: str) -> Member:
    return facts.by_id[id].member if id in facts.by_id else Member(id, queue.by_pull[id].head)


def _clearing(queue: Queue, batch: Batch) -> Iterator[Write]:
    landed = any(step.after == batch.commit for each in queue.landings for step in each.steps)
    if batch.pull:
        yield (
            MarkMerged(batch.pull, batch.commit, batch.commit) if landed else ClosePull(batch.pull)
        )
    if batch.pushed and not batch.own:
        yield DeleteBranch(batch.branch, batch.commit)
    if batch.commit:
        yield Discard(workspace(batch))


def _advance(
    queue: Queue, batch: Batch, facts: QueueFacts, found: Reasons, now: datetime
) -> Decision[Queue]:
    if not (batch.cleared or facts.precheck is None):
        return Decision(queue.with_batch(batch.but(prechecks=batch.prechecks or 1)))
    if not batch.pushed:
        return _hand_to_ci(queue, batch, facts)
    if batch.own:
        waits = found.get(batch.ids[0])
        if waits == ():
            on_tip = gate.is_on_tip(facts.by_id[batch.ids[0]].facts, facts.rules)
            return (
                _ended(queue, batch, facts, found, now) if on_tip else cancel(queue, batch.run, now)
            )
        return _wait(queue, batch, facts, waits or (), now)
    return _judge(queue, batch, facts, found, now)


def _hand_to_ci(queue: Queue, batch: Batch, facts: QueueFacts) -> Decision[Queue]:
    queue = queue.with_batch(batch.but(pushed=True))
    if not batch.own:
        title = f"Batch {batch.run}: {len(batch.members) or 'the base alone'}"
        title += {0: "", 1: " pull request"}.get(len(batch.members), " pull requests")
        push = SetRef(f"refs/heads/{batch.branch}", batch.commit)
        return Decision(
            queue, (push, OpenPull(batch.branch, title, BatchOpened(batch.ids, batch.scopes)))
        )
    if (candidate := facts.by_id.get(batch.ids[0])) is None:
        return Decision(queue.dropping(batch.run))
    pull = candidate.facts.pull
    passed = frozenset(check.name for check in candidate.facts.checks_that(CheckState.PASSED))
    record = queue.by_pull[pull.id].but(passed=passed, updating=pull.head, updated="")
    update = UpdateBranch(pull.id, pull.branch, pull.head, batch.tip, pull.fork)
    return Decision(queue.with_record(record), (update,))


def _judge(
    queue: Queue, batch: Batch, facts: QueueFacts, found: Reasons, now: datetime
) -> Decision[Queue]:
    members = (facts.by_id[id].facts for id in batch.ids if id in facts.by_id)
    passed = {check.job for each in members for check in each.checks_that(CheckState.PASSED)}
    batch = batch.but(expected=batch.expected | passed)
    queue, checks = queue.with_batch(batch), facts.results(batch.commit).checks
    breakages = facts.results(batch.commit).breakages
    host = (hold for hold in facts.holds if hold.scope is not Scope.REPAIRS or not hold.subject)
    explained = any(explains(hold, breakage) for hold in host for breakage in breakages)
    if explained and queue.excused_runs < HOST_EXCUSES:
        return _wait(queue.with_batch(batch.but(excused=True)), batch, facts, (), now)
    if batch.excused:
        return cancel(queue.but(excused_runs=queue.excused_runs + 1), batch.run, now)
    real = (check for check in checks if check.author != facts.rules.trust.me)
    if failed := tuple(check for check in real if check.state is CheckState.FAILED):
        return _ended(queue, batch.but(failed=failed), facts, found, now)
    waits = outstanding(batch, facts, now)
    # The base alone changes no file, so workflows with a filter of paths do not run on it.
    unfiltered = not batch.members and not checks and now >= batch.started + NO_CHECKS_WAIT
    if not waits or unfiltered:
        return _ended(
            queue, batch.but(failed=() if checks else facts.red_on_base), facts, found, now
        )
    cancelled = [c for c in checks if c.state is CheckState.CANCELLED and c.can_rerun]
    if again := [check for check in cancelled if check.name not in batch.reran]:
        queue = queue.with_batch(batch.but(reran=batch.reran | {check.name for check in again}))
        return Decision(queue, tuple(Rerun(batch.commit, check) for check in again))
    return _wait(queue, batch, facts, waits, now)


def _wait(
    queue: Queue, batch: Batch, facts: QueueFacts, waits: Sequence[b.Blocker], now: datetime
) -> Decision[Queue]:
    """CI that never answers frees its slot, and nobody is blamed."""
    if now < batch.started + facts.patience:
        return Decision(queue)
    queue = queue.but(silences=queue.silences + 1)
    if queue.silences >= SILENCES:
        names = ", ".join(name for each in waits if (name := getattr(each, "name", "")))
        queue = queue.with_trouble(Hold(Reason.CI_SILENT, now, now + facts.patience, detail=names))
    return cancel(queue, batch.run, now)


def _ended(
    queue: Queue, batch: Batch, facts: QueueFacts, found: Reasons, now: datetime
) -> Decision[Queue]:
    passed, took = not batch.failed, now - batch.started
    entries, log = admission.line(queue, facts, found), facts.results(batch.commit).log
    if passed:  # A red run may stop early.
        queue = queue.but(ci_time=(queue.ci_time * 3 + took) / 4 if queue.ci_time else took)
    ledger = queue.ledger.ended(batch.run, passed, now, log, entries)
    queue = queue.with_batch(batch).but(ledger=ledger, silences=0, excused_runs=0)
    return Decision(queue, history=(_record(batch, passed, now),))


def _record(batch: Batch, passed: bool | None, now: datetime) -> RunEnded:
    seconds = (now - batch.started).total_seconds()
    return RunEnded(batch.run, len(batch.members), passed, seconds, batch.depth)

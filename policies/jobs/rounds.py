"""A round of work: sessions run until one gives a result that has heard everything."""

from dataclasses import replace
from datetime import datetime

from policies.blockers import OnHold, WaitsForSlot
from policies.branches import branch_name
from policies.holds import Scope, holding
from policies.jobs.decision import Decision
from policies.jobs.work import Attempts, Publishing, Question, Resting, Situation, Work, Working
from policies.notices import Stuck
from policies.sessions import (
    Assume,
    Brief,
    Cause,
    Checkout,
    Failed,
    Finished,
    FixChecks,
    Interrupted,
    Limited,
    ResolveConflicts,
    SessionSpec,
    Task,
)
from policies.writes import Write

# A second run would double the very thing that the cap limits.
_NOT_RETRIED = (Cause.TIME_CAP, Cause.COST_CAP)


def queued(work: Work, facts: Situation, now: datetime) -> Decision[Work]:
    holds = holding(facts.holds, now, Scope.SESSIONS, Scope.NEW_CARDS)
    blockers = tuple(OnHold(hold) for hold in holds) or (WaitsForSlot(),)
    return Decision(work, blockers={work.home: blockers})


def begin(work: Work, task: Task, facts: Situation, key: str, now: datetime) -> Decision[Work]:
    title = work.description.title if work.description else ""
    work = work.but(
        branch=work.branch or branch_name(facts.branch_template, key, title),
        started=work.started or now,
        question=None,
        assumption=task.recommendation if isinstance(task, Assume) else work.assumption,
    )
    if not isinstance(task, ResolveConflicts | FixChecks):
        work = work.but(attempts=Attempts())
    return run(work, task)


def run(work: Work, task: Task, setback: Failed | None = None) -> Decision[Work]:
    return work.but(sessions=work.sessions + 1).then(Working(task, setback))


def working(work: Work, phase: Working, facts: Situation, now: datetime) -> Decision[Work]:
    if phase.withdrawn and phase.ending:
        return withdraw(work)
    match phase.ending:
        case None:
            holds = holding(facts.holds, now, Scope.SESSIONS)
            return Decision(work, blockers={work.home: tuple(OnHold(hold) for hold in holds)})
        case Limited() | Interrupted():
            return run(work, phase.task, phase.setback)
        case Failed() as failure:
            return failed(work, phase.task, failure, phase.setback)
        case Finished() if work.owed:
            return run(work, phase.task)
        case Finished(result):
            publishing = Publishing(phase.task, result, phase.setback)
            return _counted(work, phase.task, facts).then(publishing)


def withdraw(work: Work) -> Decision[Work]:
    """Drop the round's result. Its commits stay, and what it would have answered is owed again."""
    unanswered = {message.id: message for message in work.answering + work.owed}
    return work.but(owed=tuple(unanswered.values()), answering=()).then(Resting())


def failed(work: Work, task: Task, failure: Failed, earlier: Failed | None) -> Decision[Work]:
    """One retry in the same conversation, then a question with the evidence."""
    if earlier is None and failure.cause not in _NOT_RETRIED:
        return run(work, task, failure)
    question = Question(known=frozenset(message.key for message in work.owed))
    return work.but(answering=work.answering + work.owed).ask(Stuck(failure), question)


def _counted(work: Work, task: Task, facts: Situation) -> Work:
    attempts = work.attempts
    if isinstance(task, ResolveConflicts):
        attempts = attempts.but(conflicts=attempts.conflicts + 1)
    if isinstance(task, FixChecks) and not facts.excuses:
        attempts = attempts.but(fixes=attempts.fixes + 1, fixed_head=task.head)
    return work.but(attempts=attempts)


def with_session(decision: Decision[Work], first: tuple[Write, ...]) -> Decision[Work]:
    """Complete a decision with the session that its state calls for, and with earlier writes."""
    work = decision.state
    decision = replace(decision, writes=first + decision.writes)
    match work.phase:
        case Working(task, setback, ending=None, withdrawn=False):
            cut = work.stack.commit if work.stack else None
            to_read = work.home.id if work.home.kind == "pull" else None
            checkout = Checkout(work.branch, work.kept, cut, to_read)
            brief = Brief(task, work.threads, work.description, work.owed, setback)
            spec = SessionSpec(work.session, work.name, checkout, brief)
            return replace(decision, sessions=(spec,))
        case _:
            return decision

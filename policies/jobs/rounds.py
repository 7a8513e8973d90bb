"""A round of work: sessions run until one gives a result that has heard everything."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from policies.blockers import WaitsForSlot
from policies.branches import BRANCHES, branch_name
from policies.holds import Scope
from policies.jobs.decision import Decision
from policies.jobs.questions import notice_pushes
from policies.jobs.work import Attempts, Publishing, Resting, Reviewing, Situation, Work, Working
from policies.notices import Stuck
from policies.pulls import PullState
from policies.result import Result
from policies.review.results import Lane
from policies.sessions import (
    NOT_RETRIED,
    Assume,
    Brief,
    CheckDescription,
    Checkout,
    Failed,
    Finished,
    FixChecks,
    Interrupted,
    Limited,
    ResolveConflicts,
    ReviewChange,
    SessionSpec,
    Task,
)
from policies.writes import Write


def queued(work: Work, facts: Situation) -> Decision[Work]:
    blockers = facts.paused(Scope.SESSIONS, Scope.NEW_CARDS, Scope.PARALLELISM) or (WaitsForSlot(),)
    return Decision(work, blockers={work.home: blockers})


def begin(work: Work, task: Task, facts: Situation, key: str, now: datetime) -> Decision[Work]:
    title = work.description.title if work.description else ""
    work = work.but(
        branch=work.branch or branch_name(facts.branch_template, key, title),
        started=work.started or now,
        question=None,
        interrupted=work.question,
    )
    if isinstance(task, Assume):
        work = work.but(assumptions=(*work.assumptions, task.recommendation))
    if work.pull_thread:  # Whoever starts a round on a closed pull request knows that it is.
        closed = {work.pull_thread} if facts.pull_state is not PullState.OPEN else set()
        work = work.but(asked_about=work.asked_about - {work.pull_thread} | closed)
    if not isinstance(task, ResolveConflicts | FixChecks):
        work = work.but(attempts=Attempts(), passes=0)
    return run(work, task)


def run(work: Work, task: Task, setback: Failed | None = None) -> Decision[Work]:
    return work.but(sessions=work.sessions + 1).then(Working(task, setback))


def working(work: Work, phase: Working, facts: Situation) -> Decision[Work]:
    work = notice_pushes(work, facts)  # So that a push made now is no answer to a later question.
    if phase.withdrawn and phase.ending:
        return withdraw(work)
    match phase.ending:
        case None:
            return Decision(work, blockers={work.home: facts.paused(Scope.SESSIONS)})
        case Limited() | Interrupted():
            return run(work, phase.task, phase.setback)
        case Failed(cause, disk_was_low=True) if not (phase.excused or cause in NOT_RETRIED):
            again = Working(phase.task, phase.setback, excused=True)
            return work.but(sessions=work.sessions + 1).then(again)
        case Failed() as failure:
            return failed(work, phase.task, failure, phase.setback)
        case Finished() if work.owed:
            return run(work, phase.task)
        case Finished(result):
            assert isinstance(result, Result)
            publishing = Publishing(phase.task, result, phase.setback)
            return _counted(work, phase.task, facts).then(publishing)


def withdraw(work: Work) -> Decision[Work]:
    """Drop the round's result. Its commits stay, and what it would have answered is owed again."""
    return work.unanswered().then(Resting())


def failed(work: Work, task: Task, failure: Failed, earlier: Failed | None) -> Decision[Work]:
    """One retry in the same conversation, then a question with the evidence."""
    if earlier is None and failure.cause not in NOT_RETRIED:
        return run(work, task, failure)
    return work.ask(Stuck(failure), work.awaiting_news())


def _counted(work: Work, task: Task, facts: Situation) -> Work:
    attempts = work.attempts
    if isinstance(task, ResolveConflicts):
        attempts = attempts.but(conflicts=attempts.conflicts + 1)
    if isinstance(task, FixChecks) and not work.excuses(facts):
        attempts = attempts.but(fixes=attempts.fixes + 1, fixed_head=task.head)
    return work.but(attempts=attempts)


def with_session(
    decision: Decision[Work], first: tuple[Write, ...], labels: frozenset[str] = frozenset()
) -> Decision[Work]:
    """Complete a decision with the session that its state calls for, and with earlier writes."""
    work = decision.state
    decision = replace(decision, writes=first + decision.writes)
    match work.phase:
        case Working(task, setback, ending=None, withdrawn=False):
            closed = work.pull if work.pull_thread in work.asked_about else None
            brief = Brief(task, work.threads, work.description, work.owed, setback, closed)
            writes = not isinstance(task, CheckDescription)
            spec = SessionSpec(work.session, work.name, _checkout(work), brief, writes, labels)
            return replace(decision, sessions=(spec,))
        case Reviewing() as phase:
            return replace(decision, sessions=tuple(_lanes(work, phase)))
        case _:
            return decision


def _checkout(work: Work) -> Checkout:
    if work.adoption:  # Its branch may be a fork's, so the session gets one of another name.
        return Checkout(work.branch, work.kept, work.adoption.commit, services=False)
    to_read = work.home.id if work.home.kind == "pull" else None
    return Checkout(work.branch, work.kept, work.cut, to_read)


def _lanes(work: Work, phase: Reviewing) -> Iterator[SessionSpec]:
    checkout = Checkout(f"{BRANCHES}review", cut=phase.commit, services=False)
    own = work.adoption is None
    for run in (each for each in phase.lanes if each.ending is None):
        yield SessionSpec(
            work.lane_session(run),
            work.workspace(run.lane),
            checkout,
            Brief(ReviewChange(run.lane, phase.since), work.threads, work.description),
            may_write=False,
            seat=list(Lane).index(run.lane),
            avoid=work.model if own else "",
        )

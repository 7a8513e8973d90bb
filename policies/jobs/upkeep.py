"""What an open pull request needs from the job that owns its branch, most pressing first."""

from datetime import datetime, timedelta

from policies import blockers as b
from policies.events import Said
from policies.holds import Reason
from policies.jobs.decision import Decision
from policies.jobs.handover import label_request
from policies.jobs.work import Queued, Reruns, Resting, Situation, Work
from policies.notices import LeftOver, Status, StillConflicts, StillRed
from policies.pulls import Check, CheckState, Label, PullFacts, PullRequest, PullState
from policies.review.results import Lane
from policies.routing import mention_job
from policies.sessions import FixChecks, ResolveConflicts, Respond, ReviewChange
from policies.threads import Thread
from policies.writes import (
    Comment,
    DeleteBranch,
    Rerun,
    SetLabel,
    Sticky,
    UpdateBranch,
    Write,
)

CONFLICT_ATTEMPTS = 3
FIX_ATTEMPTS = 3
INCIDENT_PAUSE = timedelta(minutes=30)
INCIDENT_RERUNS = 12


def upkeep(work: Work, facts: Situation, now: datetime) -> Decision[Work]:
    if facts.landed:
        return work.wait()
    if not work.question and (closed := work.ask_about_closed_pull(facts)):
        return closed
    if work.requests:
        return work.then(Queued(Respond()))
    if facts.pull is None or facts.pull_state is not PullState.OPEN:
        return idle(work, facts)
    _, request = label_request(work, facts.pull.pull, facts.trust)
    asked = request and request.label == Label.NEEDS_REVIEW and not request.removed
    if request and asked and facts.trust.obeys(request.by):
        return work.then(Queued(ReviewChange(Lane.REASONING)))
    # A branch that is built on another shares its conflicts, and gets their repair with it.
    if facts.pull.conflicts and not work.stack:
        if work.attempts.conflicts < CONFLICT_ATTEMPTS:
            return work.then(Queued(ResolveConflicts(facts.pull.conflicts)))
        return work.ask(StillConflicts(facts.pull.conflicts, work.attempts.conflicts))
    if facts.ejection and not work.excuses(facts):  # Such a repair would count as no attempt.
        return _repair(work, FixChecks(facts.pull.pull.head, facts.ejection.checks, on_base=True))
    return _checks(work, facts, facts.pull, now)


def idle(work: Work, facts: Situation, *blockers: b.Blocker) -> Decision[Work]:
    """Nothing to do. Only an open pull request is still worth watching."""
    asleep = facts.pull_state is not PullState.OPEN
    # Its row stays for good. A stranger's text must too, since reading it again would not count.
    readable = work.description and facts.trust.obeys(work.description.author)
    if asleep and readable and not work.engaged:
        work = work.but(description=None)
    return Decision(work.but(phase=Resting()), blockers={work.home: blockers}, asleep=asleep)


def _checks(work: Work, facts: Situation, pull: PullFacts, now: datetime) -> Decision[Work]:
    head = pull.pull.head
    red = pull.red_checks
    if not red or pull.checks_that(CheckState.PENDING):
        return work.wait()
    if work.reruns.head != head:
        work = work.but(reruns=Reruns(head))
    if work.excuses(facts):
        return _sit_out(work, facts, red, now)
    if work.reruns.excused:
        # The incident is over, so this result is out of date. The fix may be on the base.
        if not pull.behind or pull.conflicts or not pull.pull.is_writable:
            work = work.but(reruns=Reruns(head, outlasted=work.reruns.outlasted + 1))
        elif work.refusal and now < work.refusal.until:
            return work.wait(b.WriteRefused(work.refusal.reason), until=work.refusal.until)
        else:
            update = UpdateBranch(pull.pull.id, pull.pull.branch, head, pull.tip, pull.pull.fork)
            return work.then(Resting(), update)
    if untried := [c for c in red if c.can_rerun and c.name not in work.reruns.checks]:
        reruns = work.reruns.but(checks=work.reruns.checks | {c.name for c in untried})
        return work.but(reruns=reruns).then(Resting(), *(Rerun(head, c) for c in untried))
    failed = pull.checks_that(CheckState.FAILED)
    return _repair(work, FixChecks(head, failed)) if failed else work.wait()


def _repair(work: Work, task: FixChecks) -> Decision[Work]:
    if work.attempts.fixes < FIX_ATTEMPTS and work.attempts.fixed_head != task.head:
        return work.then(Queued(task))
    return work.ask(StillRed(task.checks, work.attempts.fixes))


def _sit_out(work: Work, facts: Situation, red: tuple[Check, ...], now: datetime) -> Decision[Work]:
    """Spend no attempt. Only a new run can show that an outside cause has passed."""
    reruns = work.reruns
    outside = any(hold.reason is Reason.FAILING_ALIKE for hold in facts.excuses)
    if reruns.next is None:
        reruns = reruns.but(excused=1, next=now + INCIDENT_PAUSE)
    if not outside or reruns.excused > INCIDENT_RERUNS:
        return work.but(reruns=reruns).wait()
    if reruns.next and now < reruns.next:
        return work.but(reruns=reruns).wait(until=reruns.next)
    reruns = reruns.but(excused=reruns.excused + 1, next=now + INCIDENT_PAUSE)
    again = (Rerun(reruns.head, check) for check in red if check.can_rerun)
    return work.but(reruns=reruns).then(Resting(), *again)


def hand_on_mentions(work: Work) -> Decision[Work]:
    """Leave the mentions that this job cannot answer now to their threads' own jobs."""
    called = (message for message in work.owed if message.id in work.summons)
    tells = tuple((mention_job(message.thread), Said(message, summons=True)) for message in called)
    owed = tuple(message for message in work.owed if message.id not in work.summons)
    return Decision(work.but(owed=owed, summons=frozenset()), tells=tells)


def wind_up(work: Work, pull: PullRequest, facts: Situation) -> Decision[Work]:
    """After a merge: a clean slate, and the writes that tidy up. Unpushed work stays."""
    work = work.unanswered().but(question=None)  # What a question was about is unanswered too.
    writes: list[Write] = [
        SetLabel(pull.id, None, pull.labels),
        DeleteBranch(work.branch, pull.head),
    ]
    if not facts.landed:  # Else the queue has more to say.
        writes.append(Sticky(Thread("pull", pull.id), "status", Status(merged=True)))
    unanswered = tuple(message for message in work.requests if message.id not in work.summons)
    if work.kept or unanswered:
        left = LeftOver(pull.id, work.kept.commit if work.kept else None, unanswered)
        writes.append(Comment(work.home, left))
    if not work.kept:
        writes.append(work.discard)
    fresh = Work(work.home, work.name, sessions=work.sessions)
    return Decision(fresh, tuple(writes), tells=hand_on_mentions(work).tells)

"""A review: lanes with different jobs read one commit side by side, and are scored together."""

from collections.abc import Iterator

from policies.cards import Column
from policies.holds import Scope
from policies.jobs import rounds
from policies.jobs.decision import Decision
from policies.jobs.handover import label_request
from policies.jobs.work import LaneRun, Leaving, Publishing, Question, Reviewing, Situation, Work
from policies.notices import Remark, Reviewed, ReviewFailed, Stuck
from policies.pulls import PullRequest
from policies.review.adoption import PASSES
from policies.review.results import Findings, Lane
from policies.review.scorecard import Scorecard, scorecard
from policies.sessions import NOT_RETRIED, Cause, Failed, Finished, FixFindings, Interrupted
from policies.threads import WHOLE_CHANGE, Anchor, Thread
from policies.writes import Comment, Write

OPTIONAL = Lane.CROSS_FILE
INLINE_REMARKS = 20


def begin(
    work: Work, facts: Situation, commit: str, since: str | None = None, **purpose: object
) -> Decision[Work]:
    """What a repair added to a reviewed commit is read by the reasoning lane alone."""
    lanes = (Lane.REASONING,) if since and work.adoption else facts.lanes
    runs = tuple(LaneRun(lane, work.sessions + 1) for lane in lanes)
    phase = Reviewing(commit, runs, since).but(**purpose)
    return work.but(sessions=work.sessions + 1).then(phase)


def advise(work: Work, facts: Situation, pull: PullRequest) -> Decision[Work]:
    """The review alone: it ends in comments, and nothing is pushed."""
    work, _ = label_request(work, pull, facts.trust)
    return begin(work, facts, pull.head, about=pull.id)


def attend(work: Work, phase: Reviewing, facts: Situation) -> Decision[Work] | Scorecard:
    """The scorecard, once every lane has ended. A required lane that failed never gives one."""
    runs, number = [], work.sessions + 1
    for run in phase.lanes:
        failure = run.ending if isinstance(run.ending, Failed) else None
        unpaid = failure is not None and failure.cause is Cause.CARD_BUDGET
        lost = run.lane is OPTIONAL and not (unpaid or isinstance(run.ending, Interrupted))
        if run.ending is None or isinstance(run.ending, Finished) or lost:
            runs.append(run)
        elif failure and (run.retried or failure.cause in NOT_RETRIED):
            return work.ask(Stuck(failure), work.awaiting_news())
        else:
            runs.append(LaneRun(run.lane, number, run.retried or failure is not None))
    if any(run.ending is None for run in runs):
        sessions = max(work.sessions, *(run.number for run in runs))
        work = work.but(sessions=sessions, phase=phase.but(lanes=tuple(runs)))
        return Decision(work, blockers={work.home: facts.paused(Scope.SESSIONS)})
    results = {run.lane: run.ending.result for run in runs if isinstance(run.ending, Finished)}
    found = [f for each in results.values() if isinstance(each, Findings) for f in each.findings]
    return scorecard(found, (run.lane for run in runs if run.lane not in results))


def reviewing(work: Work, phase: Reviewing, facts: Situation) -> Decision[Work]:
    """For a card's or a mention's job: of its own work before that is pushed, or as advice."""
    card = attend(work, phase, facts)
    if isinstance(card, Decision):
        return card
    if phase.then:
        return _own_work(work, phase.commit, phase.then, card)
    thread = Thread("pull", phase.about)
    done = work.but(answering=(), summons=work.summons & {message.id for message in work.owed})
    return done.then(Leaving(Column.TESTING), *_remarks(thread, phase.commit, card))


def _own_work(work: Work, commit: str, then: Publishing, card: Scorecard) -> Decision[Work]:
    work = work.but(passes=work.passes + 1)
    if card.passes:
        return work.but(reviewed=commit, passes=0).then(then.but(scorecard=card))
    if work.passes < PASSES:
        return rounds.run(work, FixFindings(card.to_fix))
    question = Question(withheld=then.but(scorecard=card))
    return work.but(reviewed=commit, passes=0).ask(ReviewFailed(card, own=True), question)


def _remarks(thread: Thread, commit: str, card: Scorecard) -> Iterator[Write]:
    for finding in [each for each in card.findings if each.line][:INLINE_REMARKS]:
        yield Comment(thread, Remark(finding), Anchor(finding.path, finding.line))
    yield Comment(thread, Reviewed(commit, card), WHOLE_CHANGE)

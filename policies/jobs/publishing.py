"""A result becomes a push, a pull request and a report."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from policies.cards import Column
from policies.jobs import lanes, rounds
from policies.jobs.decision import Decision
from policies.jobs.work import Leaving, Publishing, Question, Situation, Work
from policies.notices import (
    Answered,
    Asked,
    CannotPublish,
    Description,
    NeedsAgreement,
    Opened,
    Reworked,
    Row,
)
from policies.pulls import PullRequest, PullState
from policies.result import Outcome
from policies.sessions import AnswerMention, Cause, Failed, FixChecks, Kept, ResolveConflicts
from policies.threads import Form
from policies.writes import (
    Attach,
    Comment,
    OpenPull,
    Push,
    Rejected,
    Remember,
    RequestReview,
    Write,
)

BURST = timedelta(seconds=3)
"""A review round is not published until people have been quiet for this long."""

_DELICATE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|e2e)[/_.-]|[._-](tests?|spec)\.|Tests?\.\w+$|conftest"
    r"|[.-]lock(\.\w+|b)?$|(^|/)(go\.sum|npm-shrinkwrap\.json|constraints[\w-]*\.txt)$"
)


def publishing(work: Work, phase: Publishing, facts: Situation, now: datetime) -> Decision[Work]:
    if isinstance(phase.snag, Failed):
        return rounds.failed(work, phase.task, phase.snag, phase.setback)
    if isinstance(phase.snag, Rejected):
        return work.ask(CannotPublish(phase.snag.reason))
    if not phase.pushed and not phase.opened:
        if closed := work.ask_about_closed_pull(facts):
            return closed
        if work.owed:
            return rounds.run(work, phase.task)
        if work.pull and work.heard_at and now < work.heard_at + BURST:
            return Decision(work, wake=work.heard_at + BURST)

    result = phase.result
    if result.outcome is Outcome.QUESTION:
        asked = Asked(result, on_card=work.claim is not None)
        return work.ask(asked, Question(result.recommendation or ""))
    if result.outcome is Outcome.PULL_REQUEST and phase.task != AnswerMention(may_write=False):
        if work.kept and _needs_review(work, work.kept, phase, facts):
            since = work.kept.root if work.on_forge else work.cut
            return lanes.begin(work, facts, work.kept.commit, since, then=phase)
        if work.kept and work.kept.guarded and work.kept.guarded.digest != work.agreed:
            question = Question(withheld=phase, digest=work.kept.guarded.digest)
            return work.ask(NeedsAgreement(work.kept.guarded.diff), question)
        if work.kept:
            return Decision(work, (Push(work.branch, work.kept),))
        if not work.on_forge:
            return rounds.failed(work, phase.task, Failed(Cause.NO_COMMITS), phase.setback)
        if facts.pull_state is not PullState.OPEN and not phase.opened:
            source = work.description.url if work.description else ""
            body = Description(
                result, source, work.branch, work.assumptions, work.stack, phase.scorecard
            )
            return Decision(work, (OpenPull(work.branch, result.title, body),))
    return _report(work, phase, facts)


def _needs_review(work: Work, kept: Kept, phase: Publishing, facts: Situation) -> bool:
    merges = isinstance(phase.task, ResolveConflicts)
    return facts.reviews_own and not merges and kept.commit != work.reviewed


def _report(work: Work, phase: Publishing, facts: Situation) -> Decision[Work]:
    shown_on = (work.pull_thread if facts.attachments else None) or work.home
    writes: list[Write] = [Attach(shown_on, work.name, name) for name in work.screenshots]
    if work.home.kind == "pull":  # Someone else's code and text were read, and may be hostile.
        phase = phase.but(result=phase.result.model_copy(update={"notes": ()}))
    if phase.result.notes:
        writes.append(Remember(work.session, phase.result.notes))
    if facts.pull and facts.pull_state is PullState.OPEN and not phase.opened:
        writes += _replies(work, phase)
        if mend := _mend(work, phase, facts):
            work = work.but(mended=(*work.mended, mend))
        else:
            writes += _invitations(work, phase, facts.pull.pull, facts)
    else:
        opened = Opened(work.pull or "", work.pull_url, phase.result)
        notice = opened if phase.opened else Answered(phase.result)
        places = work.places() or {(work.home, None): []}
        writes += [Comment(thread, notice, anchor) for thread, anchor in places]
    question = _still_open(work, phase)
    done = work.but(
        question=question,
        answering=(),
        summons=work.summons & {message.id for message in work.owed},
        screenshots=(),
        reported=(phase.pushed.commit, phase.result.message) if phase.pushed else work.reported,
        assumptions=() if work.pull else work.assumptions,
    )
    return done.then(Leaving(Column.QUESTIONS if question else Column.TESTING), *writes)


def _still_open(work: Work, phase: Publishing) -> Question | None:
    """An answer to a person's own question about the worker's settles nothing."""
    question = work.interrupted
    if question is None or phase.result.outcome is not Outcome.ANSWER:
        return None
    if question.withheld:
        return question if work.kept and work.kept.guarded else None
    mentioned = any(message.id in work.summons for message in work.answering[-1:])
    return question if mentioned and work.claim else None


def _replies(work: Work, phase: Publishing) -> Iterator[Write]:
    """One comment for each place where people wrote, with what became of each message."""
    repair = isinstance(phase.task, ResolveConflicts | FixChecks)
    touched = phase.pushed.paths if phase.pushed and repair else ()
    report = Reworked(
        phase.result,
        pushed=phase.pushed is not None,
        delicate=tuple(filter(_DELICATE.search, touched)),
        assumptions=work.assumptions,
    )
    changes = {reply.id: reply.change for reply in phase.result.replies}
    places = work.places()
    if work.pull_thread and (phase.pushed or not places):
        places.setdefault((work.pull_thread, None), [])
    for (thread, anchor), messages in places.items():
        asked = (m for m in messages if m.form is not Form.DESCRIPTION)
        rows = tuple(Row(message, changes.get(message.id, "")) for message in asked)
        yield Comment(thread, report.but(rows=rows), anchor)


def _mend(work: Work, phase: Publishing, facts: Situation) -> tuple[str, str] | None:
    pure_repair = isinstance(phase.task, ResolveConflicts) and not work.answering
    if facts.repairs_keep_approval and pure_repair and phase.pushed:
        return phase.pushed.root, phase.pushed.commit
    return None


def _invitations(
    work: Work, phase: Publishing, pull: PullRequest, facts: Situation
) -> Iterator[Write]:
    """Ask those who object to look again; after a push, all who have reviewed or commented."""
    latest = {review.who: review for review in pull.reviews}
    people = {who for who, r in latest.items() if not r.approves and r.dismissed_by is None}
    if phase.pushed:
        people |= latest.keys() | {m.author for m in work.answering if m.thread.kind == "pull"}
    for who in sorted(filter(facts.trust.obeys, people)):
        yield RequestReview(pull.id, who)

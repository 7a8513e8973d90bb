"""The ways in which a question gets its answer."""

import re

from policies.jobs.decision import Decision
from policies.jobs.work import Attempts, Question, Situation, Work
from policies.pulls import PullState
from policies.threads import Message
from policies.trust import Trust

_AGREEMENT = re.compile(r"\s*(@\S+\s+)?(yes[ ,]+)?`?((i )?(agree|approve)d?|yes)`?[\s.!]*", re.I)


def agreement(work: Work, trust: Trust) -> Decision[Work] | None:
    """Go on publishing, if a maintainer agreed to the guarded diff that the question showed."""
    question = work.question
    if not (question and question.withheld and work.requests):
        return None
    if not _agrees(work.requests[-1], work, question, trust):  # Any later word may take it back.
        return None
    agreeing = [message for message in work.requests if _agrees(message, work, question, trust)]
    return work.but(
        question=None,
        agreed=question.digest,
        owed=tuple(message for message in work.owed if message not in agreeing),
        summons=work.summons - {message.id for message in agreeing},
    ).then(question.withheld)


def _agrees(message: Message, work: Work, question: Question, trust: Trust) -> bool:
    """Only where the diff was shown. Elsewhere, a yes is about something else."""
    shown = {work.home, *(each.thread for each in work.answering if each.id in work.summons)}
    return (
        trust.may_consent(message, question.asked_at)
        and message.thread in shown
        and _AGREEMENT.fullmatch(message.text) is not None
    )


def released(work: Work) -> Work:
    """A person acted instead of replying."""
    asked_about = work.asked_about - {work.pull_thread}
    return work.but(question=None, attempts=Attempts(), asked_about=asked_about)


def notice_pushes(work: Work, facts: Situation) -> Work:
    """A person's push resets the attempts. Like a reopening, it answers a parked pull request."""
    if facts.pull is None or facts.pull_state is not PullState.OPEN:
        return work
    pushes = [push.id for push in facts.pull.pull.pushes if facts.trust.is_person(push.by)]
    pushed = bool(pushes) and pushes[-1] != work.last_push
    if pushed:
        work = work.but(last_push=pushes[-1], attempts=Attempts())
    about = work.question.about_pull if work.question else None
    if about is PullState.CLOSED or (about and pushed):
        return released(work.unanswered())  # The comments behind the question still stand.
    return work

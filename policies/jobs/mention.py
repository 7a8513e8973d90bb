"""The job that answers mentions in one thread. It may open a pull request, and moves no card."""

from collections.abc import Sequence
from datetime import datetime

from policies.blockers import AwaitsAnswer
from policies.cards import Column
from policies.events import Event, Said
from policies.jobs import lanes, questions, rounds, upkeep
from policies.jobs.decision import Decision
from policies.jobs.listening import absorb
from policies.jobs.publishing import publishing
from policies.jobs.work import (
    Leaving,
    Publishing,
    Queued,
    Resting,
    Reviewing,
    Situation,
    Work,
    Working,
)
from policies.mentions import Command, command
from policies.pulls import PullRequest, PullState
from policies.review.results import Lane
from policies.sessions import AnswerMention, ReviewChange
from policies.threads import Message


class MentionFacts(Situation):
    description: Message | None = None
    about: PullRequest | None = None
    """The thread's pull request, while a review of it is asked for."""
    may_write: bool = True
    """False while the thread's card has a session of its own, or is about to."""
    attendant: str = ""
    """The job that owns the thread, while it is the one to get what people write there."""


def step(work: Work, facts: MentionFacts, events: Sequence[Event], now: datetime) -> Decision[Work]:
    work, acknowledgements = absorb(work, events, now)
    if work.description is None or any(isinstance(e, Said) and e.summons for e in events):
        # By mentioning the bot, a trusted person hands over the text, whoever wrote it.
        work = work.but(description=facts.description)
    return rounds.with_session(_decide(work, facts, now), acknowledgements)


def _decide(work: Work, facts: MentionFacts, now: datetime) -> Decision[Work]:
    match work.phase:
        case Working() as phase:
            return rounds.working(work, phase, facts)
        case _ if facts.pull and facts.pull_state is PullState.MERGED:
            return upkeep.wind_up(work, facts.pull.pull, facts)
        case Publishing() as phase:
            return publishing(work, phase, facts, now)
        case Reviewing() as phase:
            return lanes.reviewing(work, phase, facts)
        case Leaving() if not (work.question or work.on_forge or work.kept):
            # It was only an answer: the thread holds all that the next one needs.
            return work.but(branch="").then(Resting(), work.discard)
        case _:
            return _rest(questions.notice_pushes(work, facts), facts, now)


def _rest(work: Work, facts: MentionFacts, now: datetime) -> Decision[Work]:
    if agreed := questions.agreement(work, facts.trust):
        return agreed
    if facts.attendant and work.question and not work.pull:
        return _give_way(work, facts.attendant)
    asked = [message for message in work.requests if command(message) is Command.REVIEW]
    if asked:
        decision = work.then(Queued(ReviewChange(Lane.REASONING)))
    elif any(message.thread == work.home for message in work.requests):
        decision = work.then(Queued(AnswerMention(facts.may_write)))
    elif work.question and not work.requests:
        return upkeep.idle(work, facts, AwaitsAnswer())
    else:
        decision = upkeep.upkeep(work, facts, now)
    work = decision.state
    if not isinstance(phase := work.phase, Queued):
        return decision
    if not facts.turn:
        return rounds.queued(work, facts)
    if asked and facts.about and facts.about.state is PullState.OPEN:
        work = work.but(owed=tuple(m for m in work.owed if m not in asked), question=None)
        return lanes.advise(work, facts, facts.about)
    if not asked and isinstance(phase.task, ReviewChange) and facts.pull:
        return lanes.advise(work, facts, facts.pull.pull)
    task = AnswerMention(facts.may_write) if asked else phase.task
    return rounds.begin(work, task, facts, f"mention-{work.home.id}", now)


def _give_way(work: Work, attendant: str) -> Decision[Work]:
    """No reply would reach this job, so its question would stay open for ever."""
    tells = tuple((attendant, Said(each, each.id in work.summons)) for each in work.owed)
    work = work.but(question=None, owed=(), answering=(), summons=frozenset())
    return Decision(work.but(phase=Leaving(Column.TESTING)), tells=tells)

"""A card's job: from the Ai column to Done. A person's move always wins."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from policies import blockers as b
from policies.cards import Card, Column
from policies.dependencies import Needs
from policies.events import Event
from policies.jobs import lanes, questions, rounds, upkeep
from policies.jobs.decision import Decision
from policies.jobs.listening import absorb, owe
from policies.jobs.publishing import publishing
from policies.jobs.work import (
    Claiming,
    Leaving,
    Preparing,
    Publishing,
    Question,
    Queued,
    Resting,
    Reviewing,
    Situation,
    Work,
    Working,
)
from policies.notices import DependencyAbandoned, Waiting
from policies.pulls import PullFacts, PullRequest, PullState
from policies.routing import attends, has_own_session
from policies.sessions import Assume, Build, Respond, ReviewChange, Task
from policies.threads import Thread
from policies.timelog import seconds_worked
from policies.writes import CloseCard, LogTime, Move, Replay, Sticky, Unmark


class CardFacts(Situation):
    card: Card | None = None
    """None if it was deleted."""
    needs: Needs = Needs()
    may_stack: bool = True
    under: PullFacts | None = None
    """The pull request that the branch is built on."""
    time_factor: float | None = None
    closing_below: bool = False
    """A card that this one depends on has merged, and is about to be closed."""

    @property
    def stacked_on(self) -> PullState | None:
        return self.under.pull.state if self.under else None


def step(work: Work, facts: CardFacts, events: Sequence[Event], now: datetime) -> Decision[Work]:
    work, acknowledgements = absorb(work, events, now)
    if facts.card:
        work = _read_description(work, facts.card, facts)
        acknowledgements += (Unmark(facts.card.key),) if facts.card.stale_mark else ()
    labels = facts.card.labels if facts.card else frozenset()
    return rounds.with_session(_explained(_decide(work, facts, now)), acknowledgements, labels)


def _decide(work: Work, facts: CardFacts, now: datetime) -> Decision[Work]:
    card, phase = facts.card, work.phase
    merged = facts.pull_state is PullState.MERGED
    held = card is not None and card.open and card.position == work.claim and not merged
    if isinstance(phase, Working):
        phase = phase if held else phase.but(withdrawn=True)
        return rounds.working(work.but(phase=phase), phase, facts)
    if merged and facts.pull and not (isinstance(phase, Publishing) and phase.opened):
        cycle = any(isinstance(each, b.DependencyCycle) for each in facts.needs.blockers)
        if facts.closing_below and not cycle:  # A board may refuse to close this one first.
            return work.wait()
        return _finish(work, facts, facts.pull.pull, now)
    match phase:
        case Publishing() if held or phase.pushed or phase.opened:
            return publishing(work, phase, facts, now)
        case Reviewing() if held:
            return lanes.reviewing(work, phase, facts)
        case Publishing() | Reviewing():
            return rounds.withdraw(work)
        case Claiming(task) if card and card.is_claimed_by(facts.trust.me):
            return _begin(work, task, card, facts, now)
        case Leaving(to) if card and card.position == work.claim and card.column is not to:
            return _move(work, card, to, now)
        case Leaving() | Claiming() | Preparing():
            return work.then(Resting())
        case Resting() | Queued():
            return _rest(work, facts, now)


def _read_description(work: Work, card: Card, facts: CardFacts) -> Work:
    """A stranger's text counts only as it stood when someone moved the card to Ai."""
    text, known = card.description, work.description
    scheduled = card.column is Column.AI and facts.trust.may_schedule(card.moved_by)
    trusted = facts.trust.obeys(text.author) or (known and known.content == text.content)
    as_seen = trusted or not card.changed_since_move
    handed_over = scheduled and as_seen and card.move != work.handed_over
    if handed_over:
        work = work.but(handed_over=card.move)
    if not (handed_over or facts.trust.obeys(text.author)):
        return work
    if known is None:
        return work.but(description=text)
    if known.content == text.content:
        return work
    edited = text.but(revision=known.revision + 1, edited=True)
    return owe(work, edited).but(description=edited)


def _rest(work: Work, facts: CardFacts, now: datetime) -> Decision[Work]:
    card = facts.card
    absent = not attends(work, card) and not has_own_session(card, facts.trust)
    if absent and (handed := upkeep.hand_on_mentions(work)).tells:
        return handed
    if not work.engaged:
        work = work.but(owed=())  # A first session reads the whole thread anyway.
    if card is None or not card.open:
        decision = upkeep.idle(work, facts)
        if decision.asleep and work.claim and work.engaged and not work.kept:
            return work.but(claim=None).then(Resting(), work.discard)
        return decision
    asked = work.question
    work = questions.notice_pushes(work.but(claim=card.position), facts)
    if asked and not work.question and card.column is Column.QUESTIONS:
        return work.then(Leaving(Column.TESTING))
    decision = _wanted(work, card, facts, now)
    work = decision.state
    if not isinstance(work.phase, Queued):
        return decision
    if card.column is Column.TESTING or card.is_claimed_by(facts.trust.me):
        if facts.turn:
            return _begin(work, work.phase.task, card, facts, now)
    elif work.refusal and now < work.refusal.until:
        return work.wait(b.WriteRefused(work.refusal.reason), until=work.refusal.until)
    elif facts.turn:
        claim = Move(card.key, card.position, Column.IN_PROGRESS)
        return work.then(Claiming(work.phase.task), claim)
    return rounds.queued(work, facts)


def _wanted(work: Work, card: Card, facts: CardFacts, now: datetime) -> Decision[Work]:
    """What the card's column asks for."""
    if card.column in (Column.AI, Column.QUESTIONS) and (
        agreed := questions.agreement(work, facts.trust)
    ):
        return agreed
    match card.column:
        case Column.AI if not facts.trust.may_schedule(card.moved_by):
            return work.wait(b.MovedByBot(card.moved_by))
        case Column.AI if card.move != work.handed_over:
            return work.wait(b.ChangedSinceMove(card.description.author))
        case Column.AI:
            return _ask_about_dependencies(work, facts) or _start(work, facts)
        case Column.IN_PROGRESS if card.is_claimed_by(facts.trust.me):
            return work.then(Queued(Build()))
        case Column.QUESTIONS if work.question and work.requests:
            return work.then(Queued(Respond()))
        case Column.QUESTIONS if work.question:
            return work.wait(b.AwaitsAnswer())
        case Column.TESTING if work.engaged:
            work = questions.released(work) if work.question else work
            return (
                _ask_about_dependencies(work, facts)
                or _follow_stack(work, facts)
                or upkeep.upkeep(work, facts, now)
            )
        case Column.DONE if work.question:
            return questions.released(work).then(Resting())
        case Column.DONE:
            return _follow_stack(work, facts) or upkeep.idle(work, facts)
        case _:
            return upkeep.idle(work, facts)


def _start(work: Work, facts: CardFacts) -> Decision[Work]:
    can_stack = facts.may_stack and facts.needs.stack
    if facts.needs.blockers and not (can_stack or work.kept or work.on_forge):
        return work.wait(*facts.needs.blockers)
    if work.question and work.question.recommendation and not work.requests:
        return work.then(Queued(Assume(work.question.recommendation)))
    return work.then(Queued(Build()))


def _begin(work: Work, task: Task, card: Card, facts: CardFacts, now: datetime) -> Decision[Work]:
    if isinstance(task, ReviewChange) and facts.pull:
        return lanes.advise(work, facts, facts.pull.pull)
    if not (work.kept or work.on_forge):
        work = work.but(stack=facts.needs.stack if facts.may_stack else None)
    return rounds.begin(work.but(claim=card.position), task, facts, card.key, now)


def _ask_about_dependencies(work: Work, facts: CardFacts) -> Decision[Work] | None:
    abandoned = list(facts.needs.abandoned)
    if work.stack and facts.stacked_on in (PullState.CLOSED, None):
        abandoned.append(work.stack.card)
    for key in abandoned:
        stacked = work.stack is not None and work.stack.card == key
        if stacked or Thread("card", key) not in work.asked_about:
            asking = work.but(
                asked_about=work.asked_about | {Thread("card", key)},
                stack=None if stacked else work.stack,
            )
            advice = "Go on without the dependency, and keep only what this card needs of it."
            return asking.ask(DependencyAbandoned(key), Question(advice))
    return None


def _follow_stack(work: Work, facts: CardFacts) -> Decision[Work] | None:
    if facts.landed:
        return work.wait()
    if work.stack and facts.stacked_on is PullState.MERGED and facts.pull:
        return work.then(Resting(), Replay(work.branch, facts.pull.pull.head, work.stack.commit))
    if facts.under and facts.pull and not work.requests:
        jobs = [{each.job for each in pull.breakages} for pull in (facts.under, facts.pull)]
        if jobs[0] & jobs[1]:  # The fault is probably the other's, and is repaired there.
            return work.wait()
    return None


def _move(work: Work, card: Card, to: Column, now: datetime) -> Decision[Work]:
    if work.refusal and now < work.refusal.until:
        blockers: tuple[b.Blocker, ...] = (b.WriteRefused(work.refusal.reason),)
        return Decision(work, blockers={work.home: blockers}, wake=work.refusal.until)
    return Decision(work, (Move(card.key, card.position, to),))


def _finish(work: Work, facts: CardFacts, pull: PullRequest, now: datetime) -> Decision[Work]:
    decision, card = upkeep.wind_up(work, pull, facts), facts.card
    if card is None:
        return decision
    writes = list(decision.writes)
    if facts.time_factor and work.started:
        # Commit dates are the agent's word, so they count only within the job's own life.
        activity = (min(max(moment, work.started), now) for moment in pull.activity)
        seconds = seconds_worked(activity, facts.time_factor)
        writes.append(LogTime(card.key, seconds))
    if card.open:
        writes.append(CloseCard(card.key, card.reopenings))
    leaving = decision.state.but(claim=card.position, phase=Leaving(Column.DONE))
    return replace(decision, state=leaving, writes=tuple(writes))


def _explained(decision: Decision[Work]) -> Decision[Work]:
    """A card that is passed over says why, in one comment that is kept current."""
    work = decision.state
    unscheduled = b.MovedByBot | b.ChangedSinceMove
    shown = b.WaitsForCard | b.UnreadableDependency | b.DependencyCycle | unscheduled
    reasons: tuple[b.Blocker, ...] = tuple(
        each for each in decision.blockers.get(work.home, ()) if isinstance(each, shown)
    )
    if work.refusal and _is_held_by_refusal(decision):
        reasons += (b.WriteRefused(work.refusal.reason),)
    if not reasons and not work.explained:
        return decision
    writes = (*decision.writes, Sticky(work.home, "waiting", Waiting(reasons)))
    return replace(decision, state=work.but(explained=bool(reasons)), writes=writes)


def _is_held_by_refusal(decision: Decision[Work]) -> bool:
    """Also while the move is tried again, or the comment would flicker."""
    work = decision.state
    waits = any(isinstance(each, b.WriteRefused) for each in decision.blockers.get(work.home, ()))
    return waits or isinstance(work.phase, Claiming | Leaving)

"""What the job that owns a branch holds against its landing. The gate judges the rest."""

from collections.abc import Iterator

from policies import blockers as b
from policies import gate
from policies.cards import Column
from policies.holds import Scope
from policies.jobs.card import CardFacts
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Queued, Resting, Situation, Work
from policies.landing.state import Candidate
from policies.pulls import URGENT, PullFacts
from policies.review.adoption import Adoption, Stage


def candidate(work: Work, facts: Situation, pull: PullFacts, unsettled: bool) -> Candidate:
    """`unsettled`: the job has events that it has not seen, and any of them may be a reason."""
    found = unjudged(pull).but(cut=work.cut)
    match facts:
        case CardFacts(card=card):
            held = tuple(_of_card(work, facts, pull))
            urgent = found.urgent or (card is not None and URGENT in card.labels)
            found = found.but(urgent=urgent, after=tuple(_follows(work, facts)))
        case AdoptionFacts() if work.adoption:
            held = tuple(_of_adoption(work, work.adoption, facts, pull))
        case _:
            held = tuple(_of_any_owner(work, facts))
    if unsettled and {blocker for blocker, _ in found.after}.issuperset(held):
        held += (b.AgentAtWork(),)
    return found.but(held=held)


def unjudged(pull: PullFacts, *unreadable: b.Blocker) -> Candidate:
    """All that can be said without its job's facts."""
    hurried = any(each.review.urgent and each.difference is None for each in pull.verdicts)
    return Candidate(pull, unreadable, hurried or URGENT in pull.pull.labels)


def _of_any_owner(work: Work, facts: Situation) -> Iterator[b.Blocker]:
    if work.question:
        yield b.AwaitsAnswer()
    elif not isinstance(work.phase, Resting) or work.requests:
        busy = b.WaitsForSlot() if isinstance(work.phase, Queued) else b.AgentAtWork()
        yield from facts.paused(Scope.SESSIONS) or [busy]
    if work.stack:
        yield b.BuiltOn(work.stack.pull)
    yield from map(b.OnHold, work.excuses(facts))


def _of_card(work: Work, facts: CardFacts, pull: PullFacts) -> Iterator[b.Blocker]:
    card, resting = facts.card, isinstance(work.phase, Resting) and not work.question
    # In Done it may merge, but no session would answer people or repair it.
    needed = work.requests or facts.ejection or pull.conflicts or pull.red_checks
    welcome = (Column.TESTING,) if needed else (Column.TESTING, Column.DONE)
    if card is None or not card.open:
        yield b.CardClosed()
    elif resting and card.column not in welcome:
        yield b.CardElsewhere()
    else:
        yield from _of_any_owner(work, facts)
    yield from facts.needs.blockers


def _follows(work: Work, facts: CardFacts) -> Iterator[tuple[b.Blocker, str]]:
    """Those reasons that fall away if it lands in one batch with another pull request."""
    yield from facts.needs.pulls
    # If the other branch has moved, it may have dropped commits that this one still carries.
    if work.stack and facts.under and facts.under.pull.head == work.stack.commit:
        yield b.BuiltOn(work.stack.pull), work.stack.pull


def _of_adoption(
    work: Work, adoption: Adoption, facts: AdoptionFacts, pull: PullFacts
) -> Iterator[b.Blocker]:
    stage, held = adoption.stage, tuple(_of_any_owner(work, facts))
    if pull.pull.base != facts.rules.base.name:
        yield b.WrongBase(facts.rules.base.name)
    elif adoption.reviewed and adoption.is_overtaken(pull):
        yield b.NeedsInfo(pushed=True)
    elif work.question:
        yield b.AwaitsAnswer()
        if adoption.kept_until and work.kept:
            yield b.WorkspaceKept(work.home.id, adoption.kept_until)
    elif stage is Stage.DRIFTED:
        yield b.NeedsInfo()
    elif stage is Stage.AGREEMENT:
        yield b.NeedsFollowUp(adoption.commit)
    elif adoption.reviewed and stage not in (Stage.APPROVAL, Stage.READY):
        yield b.UnderReview(stage, work.passes, facts.live_url)
        yield from (each for each in held if isinstance(each, b.WaitsForSlot | b.OnHold))
    elif held:
        yield from held
    elif stage is not Stage.READY and (
        stage is not Stage.APPROVAL or gate.is_approved(pull, facts.rules)
    ):
        yield b.AgentAtWork()  # It has yet to push a repair, or to report the approval.

"""What the job that owns a branch says about its landing."""

from policies import blockers as b
from policies.jobs import adoption, card, upkeep
from policies.jobs.card import CardFacts
from policies.jobs.stages import AdoptionFacts
from policies.jobs.work import Situation, Work
from policies.landing.state import Candidate
from policies.pulls import URGENT, PullFacts


def candidate(work: Work, facts: Situation, pull: PullFacts, unsettled: bool) -> Candidate:
    """`unsettled`: the job has events that it has not seen, and any of them may be a reason."""
    found = unjudged(pull).but(cut=work.cut)
    match facts:
        case CardFacts():
            held = tuple(card.holds_back(work, facts))
            urgent = found.urgent or (facts.card is not None and URGENT in facts.card.labels)
            found = found.but(urgent=urgent, after=tuple(card.follows(work, facts)))
        case AdoptionFacts():
            held = tuple(adoption.holds_back(work, facts))
        case _:
            held = tuple(upkeep.holds_back(work, facts))
    if unsettled and {blocker for blocker, _ in found.after}.issuperset(held):
        held += (b.AgentAtWork(),)
    return found.but(held=held)


def unjudged(pull: PullFacts, *unreadable: b.Blocker) -> Candidate:
    """All that can be said without its job's facts."""
    hurried = any(each.review.urgent and each.difference is None for each in pull.verdicts)
    return Candidate(pull, unreadable, hurried or URGENT in pull.pull.labels)

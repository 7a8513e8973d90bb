"""The month: what people ask of each of four workers, and what the scripted model does about it."""

import random
from collections import Counter
from dataclasses import dataclass

from ops.demo.model import result
from tests.rigs.agent import OWN_FILE, QUESTION, answer, commit

PROSE = "The totals on an invoice must add up, in every currency and after every refund. " * 16
"""As long as a usual card or summary, so that keeping it would show."""
ASK, BREAK, EXPLAIN, REWORK = "Ask first.", "Mind the tests.", "How does it work?", "Once more."
BROKEN = "Break a test"


@dataclass
class Errand:
    """One card, mention or pull request, from a person's first word to its end."""

    kind: str
    """card, request (a mention that takes code), mention, or handover (a person's own change)."""
    reviews: int = 0
    question: bool = False
    red: bool = False
    conflict: bool = False
    abandoned: bool = False


# Each card and request is a pull request and a session, and each handover a pull request.
# Each mention, review, question, red check and conflict is one more session.
MONTH = {
    "saas": Counter(
        card=175, request=90, handover=45, mention=10,
        reviews=60, question=20, red=12, conflict=8, abandoned=10,
    ),
    "portal": Counter(card=101, request=10, reviews=139, question=5, abandoned=16),
    "logistics": Counter(card=43, request=1, mention=2, reviews=10, question=5, red=2, abandoned=1),
    "client": Counter(card=34, mention=24, reviews=34, question=10),
}  # fmt: skip


def errands(project, scale):
    """Always the same, in the order in which they come up."""
    chance = random.Random(project)
    counts = Counter({name: max(1, round(n * scale)) for name, n in MONTH[project].items()})
    kinds = ("card", "request", "handover", "mention")
    found = [Errand(kind) for kind in kinds for _ in range(counts[kind])]
    cards = [each for each in found if each.kind == "card"]
    for card in chance.choices(cards, k=counts["reviews"]):
        card.reviews += 1
    for turn in ("question", "red", "conflict", "abandoned"):
        for card in chance.sample(cards, counts[turn]):
            setattr(card, turn, True)
    chance.shuffle(found)
    return found


def script(agent):
    """A resumed session is shown only what is new, so the card's own words steer just the first."""
    write = f"head -c 1500 /dev/urandom | od -x >>{OWN_FILE}"
    done = result("pull_request", "Make the totals add up", PROSE)
    agent.does(commit(write), done)
    agent.on(BREAK, commit(write, BROKEN), done)
    agent.on(ASK, QUESTION)
    agent.on(EXPLAIN, answer(PROSE))
    agent.on("conflicts with the base branch", commit("git merge -X ours origin/main"), done)

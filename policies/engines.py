"""Which engine and which model a session gets."""

import re
from collections.abc import Sequence
from datetime import datetime

from policies.holds import OFTEN_BRIEF, Hold, Reason, Scope
from policies.sessions import (
    AnswerMention,
    Build,
    CheckDescription,
    FixChecks,
    ResolveConflicts,
    ReviewChange,
    SessionSpec,
    Task,
)
from policies.value import Value

STRONG, CHEAP = "strong", "cheap"
MODEL_NAME = r"\w[\w.:/@\[\]-]{0,99}"
LABEL = re.compile(rf"model/({MODEL_NAME})", re.ASCII)
FEW_CONFLICTS = 5
FAMILIES = {"claude": r"claude|opus|sonnet|haiku|fable", "codex": r"codex|^gpt|^o\d"}
"""How to tell whose model a name is."""


class Offer(Value):
    """An engine, and its two models."""

    engine: str
    strong: str
    cheap: str


class Wishes(Value):
    """For each kind of work: `strong`, `cheap`, an engine's name or a model's."""

    cards: str = STRONG
    reviews: str = STRONG
    repairs: str = CHEAP
    mentions: str = CHEAP


class Choice(Value):
    engine: str
    model: str = ""


def choose(
    spec: SessionSpec,
    offers: Sequence[Offer],
    wishes: Wishes,
    holds: Sequence[Hold],
    previous: Task | None = None,
) -> Choice | None:
    """None if the holds in force stop every engine. `previous` is the workspace's last task."""
    usual = _usual_wish(spec, wishes, previous)
    labels = sorted(label.lower() for label in spec.labels)
    labelled = (found[1] for label in labels if (found := LABEL.fullmatch(label)))
    wish = next(labelled, usual)
    seat = spec.seat % len(offers)
    owner = _owner(wish, offers)
    order = sorted([*offers[seat:], *offers[:seat]], key=lambda offer: offer.engine != owner)
    stopped = {hold.engine for hold in holds if hold.reason is not Reason.WINDOW_SHARE}
    order = [offer for offer in order if offer.engine not in stopped]
    if previous is None and isinstance(spec.brief.task, Build):
        spared = {hold.engine for hold in holds}
        order.sort(key=lambda offer: offer.engine in spared)
    choices = [Choice(offer.engine, _model(offer, (wish, usual), offers)) for offer in order]
    choices += [Choice(o.engine, model) for o in order for model in (o.strong, o.cheap)]
    # With nothing else to be had, the model to avoid is better than no session.
    return min(choices, key=lambda choice: choice.model == spec.avoid, default=None)


def covered(holds: Sequence[Hold], engines: Sequence[str], now: datetime) -> tuple[Hold, ...]:
    """An engine's hold stops nothing while another engine can do that work."""
    binding = [hold for hold in holds if hold.engine and hold.in_force(now)]

    def stand_in(hold: Hold) -> str:
        stopped = {h.engine for h in binding if h.scope in (Scope.SESSIONS, hold.scope)}
        return next((name for name in engines if name not in stopped | {hold.engine}), "")

    def is_moot(hold: Hold) -> bool:
        """A fallback's passing trouble, which no session would come to find over."""
        passing = hold.reason in OFTEN_BRIEF and not hold.in_force(now)
        return passing and hold.instead == engines[0]

    seen = (hold.but(instead=stand_in(hold)) if hold.engine else hold for hold in holds)
    return tuple(hold for hold in seen if not (hold.instead and is_moot(hold)))


def _usual_wish(spec: SessionSpec, wishes: Wishes, previous: Task | None) -> str:
    match spec.brief.task:
        case ReviewChange():
            return wishes.reviews
        case _ if spec.brief.setback:
            return wishes.cards
        case AnswerMention() | CheckDescription():
            return wishes.mentions
        case ResolveConflicts(paths) if len(paths) <= FEW_CONFLICTS:
            return wishes.repairs
        case FixChecks(head) if not (isinstance(previous, FixChecks) and previous.head != head):
            return wishes.repairs  # Once a fix has not helped, the repair is no simple one.
        case _:
            return wishes.cards


def _owner(wish: str, offers: Sequence[Offer]) -> str | None:
    """The engine that a wish is for. A model that nobody knows is the first engine's."""
    if wish in (STRONG, CHEAP):
        return None
    named = (offer.engine for offer in offers if wish in (offer.strong, offer.cheap))
    alike = (name for name, family in FAMILIES.items() if re.search(family, wish, re.IGNORECASE))
    return next(named, None) or next(alike, offers[0].engine)


def _model(offer: Offer, wishes: Sequence[str], offers: Sequence[Offer]) -> str:
    """By the first of these wishes that the engine can grant."""
    for wish in wishes:
        if wish in (STRONG, CHEAP):
            return offer.strong if wish == STRONG else offer.cheap
        if wish not in FAMILIES and _owner(wish, offers) == offer.engine:
            return wish
    return offer.strong

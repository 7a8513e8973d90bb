"""Which jobs get a message. Trust is decided here, as the message enters the inbox."""

import re
from collections.abc import Iterator
from datetime import datetime

from policies.cards import Card, Column
from policies.jobs.work import Leaving, Work
from policies.mentions import Command, command
from policies.threads import Form, Message, Thread
from policies.trust import Trust
from policies.value import Value

QUEUE = "queue"
_REVERT = re.compile(r"\s*(@\S+\s+)?(please\s+)?[`/]?revert`?(\s+(it|this))?[\s.!]*", re.I)


def card_job(key: str) -> str:
    return f"card-{key}"


def mention_job(thread: Thread) -> str:
    return f"mention-{thread}"


def adoption_job(pull: str) -> str:
    return f"pull-{pull}"


class Audience(Value):
    """Who is around in one thread."""

    trust: Trust
    first_start: datetime
    owner: Work | None = None
    """The job whose card or pull request this is."""
    card: Card | None = None
    """The thread's card, or its owner's."""
    asker: Work | None = None
    """The job that answers mentions here."""
    may_revert: bool = False
    """The queue has offered here to revert what failed on the base."""


def recipients(
    message: Message, audience: Audience, is_new: bool, was_answered: bool
) -> Iterator[tuple[str, bool]]:
    """Each job's name, and whether it is the one to answer a mention."""
    if not audience.trust.obeys(message.author):
        return
    owner, card = audience.owner, audience.card
    recent = is_new and message.at >= audience.first_start
    summons = recent and message.mentions_bot and not was_answered
    if message.form is Form.DESCRIPTION:
        # A card's own job reads its description from the card.
        if summons and not (owner and owner.engaged) and not (card and card.column is Column.AI):
            yield mention_job(message.thread), True
        return
    if recent and audience.may_revert and not message.edited and _REVERT.fullmatch(message.text):
        yield QUEUE, True
        return
    order = command(message) if summons else None
    if order is Command.REVIEW:
        yield mention_job(message.thread), True
        return
    if order and (owner is None or owner.name == adoption_job(owner.home.id)):
        yield owner.name if owner else adoption_job(message.thread.id), True
        return
    own_pull = message.thread.kind == "pull" and has_own_session(card, audience.trust)
    if owner and (own_pull or attends(owner, card)):
        if is_new or not was_answered:
            yield owner.name, summons
        return
    # A mention that is answered elsewhere still concerns a session that runs, or is about to.
    was_summons = summons or was_answered
    if owner and (not was_summons or has_own_session(card, audience.trust)):
        yield owner.name, False
    if summons or (recent and audience.asker and audience.asker.question):
        yield mention_job(message.thread), summons


def has_own_session(card: Card | None, trust: Trust) -> bool:
    """Whether code for this card comes from the card's session rather than from a mention."""
    if card is None or not card.open:
        return False
    return card.is_claimed_by(trust.me) or card.column is Column.AI


def attends(owner: Work, card: Card | None) -> bool:
    """Whether a message to this job would start a session."""
    if owner.name == mention_job(owner.home):
        return True
    if card is None or not card.open:
        return False
    asking = card.column is Column.QUESTIONS and owner.question is not None
    # People reply as soon as they read the outcome, which may be long before the card has moved.
    arriving = isinstance(owner.phase, Leaving)
    return asking or ((card.column is Column.TESTING or arriving) and owner.engaged)

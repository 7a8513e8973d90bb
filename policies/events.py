"""What reaches a job through the inbox."""

from datetime import datetime

from policies.chat.talk import Heard
from policies.sessions import Ending, Kept
from policies.threads import Message
from policies.value import Value
from policies.writes import Receipt, Write


class Said(Value):
    message: Message
    summons: bool = False
    """It mentions the bot, and this job is the one to answer."""


class SessionEnded(Value):
    session: str
    ending: Ending
    kept: Kept | None = None
    heard: frozenset[str] = frozenset()
    """The keys of the messages that reached the model."""
    screenshots: tuple[str, ...] = ()
    model: str = ""


class WriteEnded(Value):
    write: Write
    receipt: Receipt


class HandedOver(Value):
    """The queue has opened a pull request that this person asked for."""

    pull: str
    by: str
    at: datetime


Event = Said | SessionEnded | WriteEnded | HandedOver | Heard

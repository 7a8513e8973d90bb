"""What people do in a chat, and the trace that it leaves on the board and the forge."""

from datetime import datetime
from enum import StrEnum

from policies.value import Value

RELAYED = "chat-"
"""How the id of a message from a chat begins. No thread has it under that id."""


def chat_job(chat: str) -> str:
    return f"chat-{chat.lower()}"


class Choice(StrEnum):
    MERGE_NOW = "Merge now"
    QUEUE = "Queue"
    DENY = "Deny"
    ACCEPT = "Accept the recommendation"


class Tap(Value):
    id: str
    room: str
    user: str
    button: str
    """The button's data, as the person's client claims it."""


class ChatReply(Value):
    id: str
    room: str
    user: str
    to: str
    """The bot's message. Empty if it was written to the bot, but under no message."""
    text: str


class Heard(Value):
    act: Tap | ChatReply
    at: datetime
    post: str = ""
    """The job's name for the message that it concerns."""
    choice: Choice | None = None


class Decided(Value):
    """The echo of a tap, for the pull request."""

    who: str
    via: str
    choice: Choice
    commit: str
    at: datetime


class Relayed(Value):
    """A reply, for the card or the pull request."""

    who: str
    via: str
    text: str
    objects: bool = False

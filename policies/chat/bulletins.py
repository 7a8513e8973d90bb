"""What the bot says in a chat. `runner/messages/chat.md` has the words."""

from datetime import datetime
from enum import StrEnum, auto

from policies.actions import Action, Unblocks
from policies.blockers import Blocker
from policies.chat.talk import Choice
from policies.notices import Alert, Notice
from policies.pulls import CheckState, Size
from policies.value import Value


class Fate(StrEnum):
    OPEN = auto()
    CHANGED = auto()
    MERGED = auto()
    GONE = auto()
    """Closed, or taken out of the worker's care."""


class Offer(Value):
    """One change, for a person to decide on. Clean updates leave it the same change."""

    pull: str
    url: str
    commit: str
    size: Size
    summary: str = ""
    title: str = ""
    again: bool = False
    """An earlier state of this pull request was offered before."""
    fate: Fate = Fate.OPEN
    ci: CheckState | None = None
    preview: str = ""
    unblocks: Unblocks = Unblocks()
    protected: bool = False
    """Branch protection wants a review on the forge itself."""
    approvers: tuple[str, ...] = ()
    objectors: tuple[str, ...] = ()
    urgent: bool = False
    queued: bool = False
    reasons: tuple[Blocker, ...] = ()
    """Those that nothing else here tells."""


class Query(Value):
    """A job's question."""

    ref: str
    title: str
    url: str
    notice: Notice
    recommendation: str = ""
    guarded: bool = False
    """It asks for agreement to a diff, which a chat may show only in part."""
    answered_by: str = ""
    open: bool = True


class Daily(Value):
    at: datetime
    actions: tuple[Action, ...]
    omitted: int = 0


Bulletin = Offer | Query | Alert | Daily


def choices(bulletin: Bulletin) -> tuple[Choice, ...]:
    """Its buttons. An approval can be taken back until the merge, so they all stay."""
    match bulletin:
        case Offer(fate=Fate.OPEN):
            return Choice.MERGE_NOW, Choice.QUEUE, Choice.DENY
        case Query(open=True, answered_by="") if bulletin.recommendation:
            return (Choice.ACCEPT,)
        case _:
            return ()


class Effect(StrEnum):
    """What came of a tap or a reply."""

    FIRST = auto()
    QUEUED = auto()
    NEEDS_FORGE = auto()
    NEEDS_MORE = auto()
    WITHDRAWN = auto()
    DENIED = auto()
    PASSED_ON = auto()
    STRANGER = auto()
    AUTHOR = auto()
    STALE = auto()
    REPEATED = auto()
    OBJECTED = auto()
    UNREAD = auto()
    GUARDED = auto()
    NO_TEXT = auto()
    NO_SUBJECT = auto()


class Acknowledgement(Value):
    effect: Effect
    user: str

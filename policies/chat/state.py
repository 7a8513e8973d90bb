"""What a chat's job remembers, and what it is told."""

from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256

from policies.actions import Action
from policies.blockers import Blocker
from policies.chat.bulletins import Fate, Offer, Query
from policies.holds import Hold
from policies.pulls import PullFacts
from policies.threads import Thread
from policies.trust import Trust
from policies.value import Value
from policies.writes import Approve


class Proposal(Value):
    """An open pull request in the worker's care."""

    facts: PullFacts
    job: str
    reasons: tuple[Blocker, ...] | None = None
    """None until the queue has looked at this head and its reviews."""
    summary: str = ""
    preview: str = ""
    pictures: tuple[str, ...] = ()
    latest: str = ""
    """What the agent said of the head, if that is its work."""


class Asking(Value):
    job: str
    thread: Thread
    query: Query


class ChatFacts(Value):
    chat: str
    room: str
    approvers: Mapping[str, str]
    """The login on the forge of each user of the chat."""
    trust: Trust
    proposals: Mapping[str, Proposal]
    unread: frozenset[str] = frozenset()
    """Pull requests in the worker's care that it cannot read."""
    merged: frozenset[str] = frozenset()
    protected: bool = False
    questions: tuple[Asking, ...] = ()
    guarded: frozenset[str] = frozenset()
    """The jobs that wait for a maintainer to agree to a diff."""
    alerts: tuple[Hold, ...] = ()
    actions: tuple[Action, ...] = ()
    omitted: int = 0
    daily_hour: int = 8
    bot: str = ""


class Posted(Value):
    """The latest offer of one pull request."""

    name: str
    offer: Offer
    job: str
    pictures: tuple[str, ...] = ()
    pictured: frozenset[str] = frozenset()
    """With this offer or an earlier one."""
    given: tuple[Approve, ...] = ()
    """The taps that the facts do not show yet."""
    older: frozenset[str] = frozenset()
    """The reviews that were there before this message."""


class Inquiry(Value):
    name: str
    asking: Asking
    closed: datetime | None = None


class Conversation(Value):
    posts: tuple[Posted, ...] = ()
    inquiries: tuple[Inquiry, ...] = ()
    raised: tuple[Hold, ...] = ()
    next_list: datetime | None = None
    place: tuple[str, str] = ("", "")
    """The bot and the room that have its messages."""

    def shown(self, pull: str) -> frozenset[str]:
        """The commit that a tap for this pull request would be about."""
        offers = (post.offer for post in self.posts if post.offer.fate is Fate.OPEN)
        return frozenset(offer.commit for offer in offers if offer.pull == pull)


def named(*parts: object) -> str:
    """No counter: after a loss of the state, an old button must not fit a new message."""
    return sha256(" ".join(map(str, parts)).encode()).hexdigest()[:16]

"""Every way in which the worker changes the world, and how each can turn out."""

from datetime import datetime

from policies.cards import Column, Position
from policies.notices import Notice
from policies.pulls import Check, Label, MergeMethod
from policies.sessions import Failed, Kept
from policies.threads import Anchor, Message, Thread
from policies.value import Value


class Comment(Value):
    thread: Thread
    notice: Notice
    anchor: Anchor | None = None


class React(Value):
    message: Message


class Attach(Value):
    thread: Thread
    workspace: str
    name: str


class CreateCard(Value):
    title: str
    notice: Notice


class Move(Value):
    """Only from `origin`: a person's move always wins."""

    card: str
    origin: Position
    to: Column


class CloseCard(Value):
    card: str
    reopenings: int


class LogTime(Value):
    card: str
    seconds: int


class Push(Value):
    """Add kept commits to a branch. Whatever people pushed there stays."""

    branch: str
    kept: Kept


class OpenPull(Value):
    branch: str
    title: str
    notice: Notice


class RequestReview(Value):
    pull: str
    who: str


class Rerun(Value):
    head: str
    check: Check


class UpdateBranch(Value):
    """Merge the base's `tip` into the branch, if that still stands at `head`."""

    pull: str
    branch: str
    head: str
    tip: str


class Replay(Value):
    """Move the commits after `cut` onto the base, as `git rebase --onto` does."""

    branch: str
    head: str
    cut: str


class Land(Value):
    """Only if the whole gate, read afresh, still passes for this head on this tip."""

    pull: str
    head: str
    tip: str
    method: MergeMethod
    checks: frozenset[str]


class DeleteBranch(Value):
    branch: str
    head: str


class Remember(Value):
    name: str
    notes: tuple[str, ...]


class Discard(Value):
    """Remove a workspace's transcript, logs and kept commits."""

    workspace: str


class Notify(Value):
    """Through the operator's own channels. Like a chat message, it may repeat after a crash."""

    notice: Notice


class Sticky(Value):
    """A comment that is edited in place."""

    thread: Thread
    name: str
    notice: Notice

    @property
    def key(self) -> str:
        return f"{self.thread}-{self.name}"


class SetLabel(Value):
    pull: str
    label: Label | None
    instead_of: frozenset[str]

    @property
    def key(self) -> str:
        return f"pull-{self.pull}-label"


class Describe(Value):
    """The description of a card that the bot created."""

    card: str
    notice: Notice

    @property
    def key(self) -> str:
        return f"card-{self.card}-description"


View = Sticky | SetLabel | Describe
"""Only the latest of each key is sent, when it differs, and no job waits for it."""

Write = (
    Comment
    | React
    | Attach
    | CreateCard
    | Move
    | CloseCard
    | LogTime
    | Push
    | OpenPull
    | RequestReview
    | Rerun
    | UpdateBranch
    | Replay
    | Land
    | DeleteBranch
    | Remember
    | Discard
    | Notify
    | View
)


class Stamp(Value):
    """What tells one write from all others, for an adapter that looks for its traces."""

    key: str
    at: datetime
    """Just before it was first sent."""


class Done(Value):
    ref: str = ""
    url: str = ""
    at: datetime | None = None


class Rejected(Value):
    reason: str


class Obsolete(Value):
    """The precondition no longer held, so nothing was sent."""


class Mismatch(Value):
    """A merge took place, but left another tree than the one that was tested."""

    commit: str


Receipt = Done | Rejected | Obsolete | Mismatch | Failed
"""`Failed`: the fault is in the agent's work, and the agent can mend it."""

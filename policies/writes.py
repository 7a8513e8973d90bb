"""Every way in which the worker changes the world, and how each can turn out."""

from datetime import datetime

from policies.cards import Column, Position
from policies.chat.bulletins import Acknowledgement, Bulletin
from policies.chat.talk import ChatReply, Tap
from policies.notices import Notice
from policies.pulls import Check, Fork, Label, Member, MergeMethod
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


class Unmark(Value):
    """Take off a stale mark, which would claim the card again if a person dragged it back."""

    card: str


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
    fork: Fork | None = None


class Replay(Value):
    """Move the commits after `cut` onto the base, as `git rebase --onto` does."""

    branch: str
    head: str
    cut: str


class Rebase(Value):
    """In the mirror only."""

    workspace: str
    head: str
    tip: str


class Amend(Value):
    """In the mirror only: make kept commits one commit on `floor`, or take them as they are."""

    workspace: str
    floor: str | None
    kept: Kept
    fixes: tuple[str, ...]


class Replace(Value):
    """Set a branch to kept commits, if it still stands at `expected`."""

    branch: str
    kept: Kept
    expected: str | None
    fork: Fork | None = None


class Approve(Value):
    """Enter a verdict that was given outside the forge's reviews in the approval record."""

    id: str
    pull: str
    who: str
    commit: str
    via: str
    urgent: bool = False
    denies: bool = False
    at: datetime | None = None

    @property
    def source(self) -> str:
        return f"{self.via} {self.id}"


class BuildBatch(Value):
    """In the mirror only."""

    name: str
    tip: str
    members: tuple[Member, ...]
    at: datetime


class SetRef(Value):
    """Create, move or delete a ref that is the queue's own."""

    ref: str
    commit: str | None


class Land(Value):
    """Move the base from `tip` to the tree of `tested`, if the whole gate, read afresh, passes."""

    members: tuple[Member, ...]
    tip: str
    tested: str
    method: MergeMethod
    known: frozenset[str]
    """The checks that have reported on `tested`."""
    by_push: bool = False
    run: int | None = None


class MarkMerged(Value):
    pull: str
    head: str
    commit: str


class ClosePull(Value):
    pull: str


class Revert(Value):
    """Open a pull request that undoes these moves of the base, each from and to a commit."""

    branch: str
    changes: tuple[tuple[str, str], ...]
    title: str
    notice: Notice
    asked: Message


class DeleteBranch(Value):
    branch: str
    head: str


class Remember(Value):
    name: str
    notes: tuple[str, ...]


class Discard(Value):
    """Remove a workspace's transcript, logs and kept commits."""

    workspace: str
    beside: tuple[str, ...] = ()
    """Those of its review lanes."""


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


class ChatPost(Value):
    """A chat message that is edited in place. It may repeat after a crash."""

    chat: str
    name: str
    bulletin: Bulletin
    workspace: str = ""
    pictures: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.chat}-{self.name}"


class ChatAnswer(Value):
    chat: str
    act: Tap | ChatReply
    acknowledgement: Acknowledgement

    @property
    def key(self) -> str:
        return f"{self.chat}-answer-{self.act.room}-{self.act.id}"


View = Sticky | SetLabel | Describe | ChatPost | ChatAnswer
"""Only the latest of each key is sent, when it differs, and no job waits for it."""

Write = (
    Comment
    | React
    | Attach
    | CreateCard
    | Move
    | Unmark
    | CloseCard
    | LogTime
    | Push
    | OpenPull
    | RequestReview
    | Rerun
    | UpdateBranch
    | Replay
    | Rebase
    | Amend
    | Replace
    | Approve
    | BuildBatch
    | SetRef
    | Land
    | MarkMerged
    | ClosePull
    | Revert
    | DeleteBranch
    | Remember
    | Discard
    | Notify
    | View
)


def gives_way(write: Write) -> bool:
    """A batch has a status and a label for each member. They must not slow the batch itself."""
    is_status = isinstance(write, Sticky) and write.thread.kind == "pull" and write.name == "status"
    return is_status or isinstance(write, SetLabel)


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


class Amended(Value):
    commit: str
    diff: str


class Clashed(Value):
    """These pairs of a batch's members conflict."""

    pairs: tuple[tuple[str, str], ...]


class Landed(Value):
    commits: tuple[str, ...]
    """The base's new commit for each member."""


class Mismatch(Value):
    """A merge took place, but left another tree than the one that was tested."""

    commit: str


Success = Done | Amended | Landed
Receipt = Success | Clashed | Rejected | Obsolete | Mismatch | Failed
"""`Failed`: the fault is in the agent's work, and the agent can mend it."""

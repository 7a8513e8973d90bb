"""Everything that the bot says to people. `runner/messages` has a template for each."""

from datetime import datetime

from policies.blockers import Blocker
from policies.briefing import Briefing, Reminder
from policies.chat.talk import Decided, Relayed
from policies.holds import Hold
from policies.pulls import Check
from policies.result import Result
from policies.review.results import Finding
from policies.review.scorecard import Scorecard
from policies.sessions import Failed
from policies.threads import Message
from policies.value import Value


class Stack(Value):
    """The unmerged pull request that a branch was cut from."""

    card: str
    pull: str
    commit: str


class Description(Value):
    """The body of a new pull request."""

    result: Result
    source: str
    branch: str
    assumptions: tuple[str, ...] = ()
    stack: Stack | None = None
    scorecard: Scorecard | None = None


class Opened(Value):
    pull: str
    url: str
    result: Result


class Row(Value):
    message: Message
    change: str


class Reworked(Value):
    result: Result
    rows: tuple[Row, ...] = ()
    pushed: bool = False
    delicate: tuple[str, ...] = ()
    """Tests and lock files that a repair touched."""
    assumptions: tuple[str, ...] = ()


class Answered(Value):
    result: Result


class Asked(Value):
    result: Result
    on_card: bool = True


class Stuck(Value):
    failure: Failed


class NeedsAgreement(Value):
    diff: str


class CannotPublish(Value):
    reason: str


class StillConflicts(Value):
    paths: tuple[str, ...]
    attempts: int


class StillRed(Value):
    checks: tuple[Check, ...]
    attempts: int


class ClosedUnmerged(Value):
    pull: str
    on_card: bool


class DependencyAbandoned(Value):
    key: str


class LeftOver(Value):
    """What a merge left undone."""

    pull: str
    unpushed: str | None
    unanswered: tuple[Message, ...]


class CannotClose(Value):
    reason: str


class Status(Value):
    blockers: tuple[Blocker, ...] = ()
    merged: bool = False
    withdrawn: bool = False


class BatchOpened(Value):
    pulls: tuple[str, ...]
    scopes: tuple[str, ...]


class HasLanded(Value):
    commit: str
    batch: str
    checks: tuple[Check, ...]
    flaky: tuple[str, ...]


class Reverting(Value):
    pulls: tuple[str, ...]
    url: str


class RevertOpened(Value):
    pull: str
    url: str


class CannotRevert(Value):
    reason: str


class LabelIgnored(Value):
    who: str


class Drifted(Value):
    explanation: str


class Remark(Value):
    finding: Finding


class Reviewed(Value):
    commit: str
    scorecard: Scorecard


class ReviewFailed(Value):
    scorecard: Scorecard
    own: bool = False


class AskFollowUp(Value):
    commit: str
    diff: str
    scorecard: Scorecard


class FollowUp(Value):
    original: str


class Superseded(Value):
    pull: str
    merged: bool = False


class Packet(Value):
    """All that a maintainer needs to decide."""

    commit: str
    summary: str
    scorecard: Scorecard
    fixes: tuple[str, ...]
    checks: tuple[Check, ...]
    red_on_base: tuple[str, ...]
    original: str | None


class Adopted(Value):
    commit: str
    scorecard: Scorecard


class Waiting(Value):
    """Why a card is passed over."""

    blockers: tuple[Blocker, ...]


class StartHere(Value):
    pass


class Alert(Value):
    hold: Hold
    resolved: datetime | None = None


Notice = (
    Description
    | Opened
    | Reworked
    | Answered
    | Asked
    | Stuck
    | NeedsAgreement
    | CannotPublish
    | StillConflicts
    | StillRed
    | ClosedUnmerged
    | DependencyAbandoned
    | LeftOver
    | CannotClose
    | Status
    | BatchOpened
    | HasLanded
    | Reverting
    | RevertOpened
    | CannotRevert
    | LabelIgnored
    | Drifted
    | Remark
    | Reviewed
    | ReviewFailed
    | AskFollowUp
    | FollowUp
    | Superseded
    | Packet
    | Adopted
    | Waiting
    | StartHere
    | Alert
    | Briefing
    | Reminder
    | Decided
    | Relayed
)

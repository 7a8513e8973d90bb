"""Every reason why something waits. The same values decide, and explain the decision."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from policies.holds import ABOUT_THE_CODE, Hold
from policies.pulls import Check
from policies.review.adoption import Stage
from policies.value import Value


class Party(StrEnum):
    REVIEWER = "a reviewer"
    PERSON = "a person"
    OPERATOR = "the operator"
    CI = "CI"
    WORKER = "the worker"


class _OnReviewer:
    on: ClassVar = Party.REVIEWER


class _OnPerson:
    on: ClassVar = Party.PERSON


class _OnOperator:
    on: ClassVar = Party.OPERATOR


class _OnCI:
    on: ClassVar = Party.CI


class _OnWorker:
    on: ClassVar = Party.WORKER


class Discounted(Value):
    """An approval that does not count, and why."""

    class Why(StrEnum):
        BOT = "is a bot"
        AUTHOR = "wrote part of this change (with nobody else to review, merge it by hand)"
        NO_ACCESS = "is not known to have write access (see `people.maintainers`)"
        OTHER_BASE = "approved it for another base branch"

    who: str
    why: Why


class NeedsApproval(Value, _OnReviewer):
    missing: int = 1
    discounted: tuple[Discounted, ...] = ()
    on_forge: bool = False
    """Branch protection does not see an approval that was given elsewhere."""


class ChangedSinceApproval(Value, _OnReviewer):
    who: str
    difference: str


class ApprovalDropped(Value, _OnReviewer):
    who: str
    review: str


class ChangesRequested(Value, _OnReviewer):
    who: str


class NoChecks(Value, _OnCI):
    pass


class OnlySkippedChecks(Value, _OnCI):
    pass


class PendingCheck(Value, _OnCI):
    name: str


class MissingCheck(Value, _OnCI):
    name: str
    until: datetime | None = None
    """When a merely customary check stops blocking."""


class NotRepeated(Value, _OnCI):
    """It passed before the queue updated the branch, and has not passed since."""

    name: str


class CancelledCheck(Value, _OnCI):
    name: str


class RedCheck(Value, _OnCI):
    name: str
    url: str


class OwnCheck(Value, _OnCI):
    name: str


class Draft(Value, _OnPerson):
    pass


class NotOpen(Value, _OnPerson):
    pass


class WrongBase(Value, _OnPerson):
    expected: str


class NothingToMerge(Value, _OnPerson):
    pass


class Conflicts(Value, _OnWorker):
    paths: tuple[str, ...]


class InQueue(Value, _OnWorker):
    place: int
    expected: datetime
    batch: str = ""
    """The pull request that it is tested in, unless that is its own."""
    tested: bool = False
    obstacle: str = ""
    """Why pull requests land one at a time, if they do."""


class Ejected(Value, _OnWorker):
    batches: tuple[str, ...]
    checks: tuple[Check, ...]


class CannotMerge(Value, _OnPerson):
    obstacle: str


class CannotUpdate(Value, _OnPerson):
    obstacle: str


class NotShownMerged(Value, _OnPerson):
    commit: str
    reason: str


class DependsOn(Value, _OnPerson):
    """The pull request itself does, not its card."""

    url: str


class UnderReview(Value, _OnWorker):
    stage: Stage
    passes: int = 0
    url: str = ""


class NeedsInfo(Value, _OnPerson):
    pushed: bool = False
    """After the label was set. Otherwise, the change differs from its description."""


class NeedsFollowUp(Value, _OnPerson):
    commit: str


class WorkspaceKept(Value, _OnWorker):
    pull: str
    until: datetime


class MergingOff(Value, _OnPerson):
    pass


class CardClosed(Value, _OnPerson):
    pass


class CardElsewhere(Value, _OnPerson):
    pass


class MovedByBot(Value, _OnPerson):
    who: str


class ChangedSinceMove(Value, _OnPerson):
    author: str


class AwaitsAnswer(Value, _OnPerson):
    pass


class WaitsForCard(Value, _OnPerson):
    key: str
    url: str


class BuiltOn(Value, _OnPerson):
    pull: str


class UnreadableDependency(Value, _OnPerson):
    pass


class DependencyCycle(Value, _OnPerson):
    keys: tuple[str, ...]


class WaitsForSlot(Value, _OnWorker):
    pass


class AgentAtWork(Value, _OnWorker):
    pass


class HeldUp(Value, _OnWorker):
    """What a client is told in the place of the host's troubles."""


class OnHold(Value, _OnOperator):
    hold: Hold


class WriteRefused(Value, _OnOperator):
    reason: str


class Unreachable(Value, _OnOperator):
    reason: str


Blocker = (
    NeedsApproval
    | ChangedSinceApproval
    | ApprovalDropped
    | ChangesRequested
    | NoChecks
    | OnlySkippedChecks
    | PendingCheck
    | MissingCheck
    | NotRepeated
    | CancelledCheck
    | RedCheck
    | OwnCheck
    | Draft
    | NotOpen
    | WrongBase
    | NothingToMerge
    | Conflicts
    | InQueue
    | Ejected
    | CannotMerge
    | CannotUpdate
    | NotShownMerged
    | DependsOn
    | UnderReview
    | NeedsInfo
    | NeedsFollowUp
    | WorkspaceKept
    | MergingOff
    | CardClosed
    | CardElsewhere
    | MovedByBot
    | ChangedSinceMove
    | AwaitsAnswer
    | WaitsForCard
    | BuiltOn
    | UnreadableDependency
    | DependencyCycle
    | WaitsForSlot
    | AgentAtWork
    | HeldUp
    | OnHold
    | WriteRefused
    | Unreachable
)


def discreet(blocker: Blocker) -> Blocker:
    own = isinstance(blocker, OnHold) and blocker.hold.reason not in ABOUT_THE_CODE
    return HeldUp() if own or isinstance(blocker, Unreachable) else blocker

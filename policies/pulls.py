"""Pull requests, their reviews and their checks."""

from datetime import datetime
from enum import StrEnum

from policies.value import Value


class PullState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


URGENT = "priority/urgent"


class Label(StrEnum):
    NEEDS_REVIEW = "status/needs-review"
    REVIEWING = "status/reviewing"
    NEEDS_INFO = "status/needs-info"
    AWAITING_APPROVAL = "status/awaiting-approval"
    MERGE_READY = "status/merge-ready"
    MERGE_QUEUED = "status/merge-queued"
    NEEDS_REPAIR = "status/needs-repair"
    NEEDS_HUMAN = "status/needs-human"


class MergeMethod(StrEnum):
    FAST_FORWARD = "fast-forward"
    MERGE = "merge"
    SQUASH = "squash"


class Abilities(Value):
    """What this forge lets the bot do, with the repository set up as it is now."""

    merges: frozenset[MergeMethod] = frozenset()
    """The forge's own merges. Only those count that are refused once the head has moved."""
    pushes: frozenset[MergeMethod] = frozenset()
    """The styles in which the bot may push to the base, and then have its work shown as merged."""
    obstacle: str = ""
    """If it may not: a sentence that names the setting which would allow it."""
    labels: bool = True
    attachments: bool = True
    """Whether a pull request can hold files."""


class Review(Value):
    """An approval or a request for changes. Reviews that only comment are just messages."""

    id: str
    who: str
    approves: bool
    commit: str
    base: str
    """The branch that the pull request targeted at the time."""
    at: datetime
    official: bool = False
    """The forge vouches for the reviewer's write access."""
    dismissed_by: str | None = None
    tip: str = ""
    """Where the base stood when the review was first seen."""
    cut: str | None = None
    """If the branch was built on another: the commit where the reviewed part began."""
    via: str = ""
    """Where it was given, if not as a review on the forge."""
    urgent: bool = False


class Pushed(Value):
    id: str
    by: str
    before: str = ""
    after: str = ""
    at: datetime | None = None


class Labelling(Value):
    """Someone put a label on a pull request, or took it off."""

    id: str
    label: str
    by: str
    at: datetime
    head: str
    """Where the pull request stood at the time. Empty if the forge can no longer tell."""
    removed: bool = False


class Fork(Value):
    """Another repository of the same forge, which holds a pull request's branch."""

    url: str
    """For git."""
    writable: bool


class PullRequest(Value):
    id: str
    url: str
    branch: str
    head: str
    base: str
    state: PullState = PullState.OPEN
    draft: bool = False
    authors: frozenset[str] = frozenset()
    """Who opened it, and who wrote or pushed changes of their own to it."""
    labels: frozenset[str] = frozenset()
    reviews: tuple[Review, ...] = ()
    pushes: tuple[Pushed, ...] = ()
    activity: tuple[datetime, ...] = ()
    merged_by: str | None = None
    merge_commit: str | None = None
    title: str = ""
    fork: Fork | None = None
    labellings: tuple[Labelling, ...] = ()
    blocked_by: tuple[str, ...] = ()
    """The addresses of its own open dependencies. Empty for one that the bot may not read."""

    @property
    def is_writable(self) -> bool:
        return self.fork is None or self.fork.writable

    @property
    def status_labels(self) -> frozenset[str]:
        return self.labels.intersection(Label)


class Member(Value):
    """A pull request in a batch."""

    pull: str
    head: str
    title: str = ""
    """For a squash commit."""
    cut: str | None = None
    """Where its own commits begin, if it is built on an earlier member."""


class CheckState(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    PENDING = "pending"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class Check(Value):
    name: str
    state: CheckState
    id: str = ""
    """Changes with every new report."""
    job: str = ""
    """The name without its trigger, so that a branch's run can be compared with the base's."""
    url: str = ""
    summary: str = ""
    author: str | None = None
    can_rerun: bool = False
    queued_at: datetime | None = None
    """Set while it waits for a runner."""


class Merged(Value):
    """A merged pull request's head, and the checks that had reported on it before it merged."""

    head: str
    checks: frozenset[str]


class Base(Value):
    """The base branch as the forge shows it now, with its protection."""

    name: str
    tip: str
    approvals: int = 0
    required_checks: tuple[str, ...] = ()
    """Glob patterns."""


class Verdict(Value):
    """A review, and what git says about it."""

    review: Review
    difference: str | None
    """How the head differs from what was approved: None if it does not."""


class Breakage(Value):
    """A failed check, reduced to something that other failures can be compared with."""

    job: str
    signature: str


class Results(Value):
    """What CI says of a commit that is no pull request's head."""

    commit: str
    checks: tuple[Check, ...] = ()
    breakages: tuple[Breakage, ...] = ()
    log: str = ""
    """The ends of the failed checks' logs."""


class Size(Value):
    files: int = 0
    added: int = 0
    removed: int = 0


class PullFacts(Value):
    """Everything known about a pull request, from the forge and from git."""

    pull: PullRequest
    head_since: datetime
    tip: str
    """The base commit that `behind`, `empty` and `conflicts` were worked out against."""
    behind: bool = False
    empty: bool = False
    conflicts: tuple[str, ...] = ()
    paths: frozenset[str] = frozenset()
    verdicts: tuple[Verdict, ...] = ()
    checks: tuple[Check, ...] = ()
    breakages: tuple[Breakage, ...] = ()
    size: Size = Size()
    updates: frozenset[str] = frozenset()
    """Of the commits that its job or a chat asked about, those that the head only updates."""

    def checks_that(self, *states: CheckState) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.state in states)

    @property
    def red_checks(self) -> tuple[Check, ...]:
        return self.checks_that(CheckState.FAILED, CheckState.CANCELLED)

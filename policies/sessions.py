"""What a job asks of a session, and how a session ends."""

from enum import StrEnum

from policies.holds import Hold
from policies.pulls import Check
from policies.result import Result
from policies.review.results import Finding, Findings, Lane, Preflight
from policies.threads import Message, Thread
from policies.value import Value


class Build(Value):
    """Do what the card says, or go on doing it."""


class Assume(Value):
    """The card came back without a reply: the recommendation is the decision."""

    recommendation: str


class Respond(Value):
    """People replied or reviewed."""


class AnswerMention(Value):
    may_write: bool


class ResolveConflicts(Value):
    paths: tuple[str, ...]


class FixChecks(Value):
    head: str
    checks: tuple[Check, ...]
    on_base: bool = False
    """They failed in the queue, on its merge with the base."""


class RunCommand(Value):
    """No model takes part. It ends with an answer if the command succeeds."""

    command: str


class CheckDescription(Value):
    """Does the pull request do what it says?"""


class ReviewChange(Value):
    lane: Lane
    since: str | None = None
    """To review only what was added to this commit."""


class FixFindings(Value):
    findings: tuple[Finding, ...]
    checks: tuple[Check, ...] = ()


Task = (
    Build
    | Assume
    | Respond
    | AnswerMention
    | ResolveConflicts
    | FixChecks
    | RunCommand
    | CheckDescription
    | ReviewChange
    | FixFindings
)
AnyResult = Result | Preflight | Findings


def result_model(task: Task) -> type[AnyResult]:
    if isinstance(task, CheckDescription):
        return Preflight
    return Findings if isinstance(task, ReviewChange) else Result


class Cause(StrEnum):
    ERROR = "error"
    NO_RESULT = "no_result"
    NO_COMMITS = "no_commits"
    SILENT = "silent"
    TIME_CAP = "time_cap"
    COST_CAP = "cost_cap"
    CARD_BUDGET = "card_budget"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_PROCESSES = "out_of_processes"
    DIVERGED = "diverged"
    SECRET = "secret"
    UNUSABLE_WORK = "unusable_work"


NOT_RETRIED = (Cause.TIME_CAP, Cause.COST_CAP, Cause.CARD_BUDGET)
"""A second run would double the very thing that the cap limits."""


class Finished(Value):
    result: AnyResult


class Limited(Value):
    hold: Hold


class Interrupted(Value):
    pass


class Failed(Value):
    cause: Cause
    evidence: str = ""
    disk_was_low: bool = False
    """At some time during the session, which is then probably not to blame."""


Ending = Finished | Limited | Interrupted | Failed


class Guarded(Value):
    """A change to paths that need a maintainer's agreement before they are pushed."""

    digest: str
    diff: str


class Kept(Value):
    """Commits that were taken out of a container and are not pushed yet."""

    commit: str
    root: str
    """The last commit below them that the forge has."""
    paths: tuple[str, ...] = ()
    guarded: Guarded | None = None


class Checkout(Value):
    """Where a session starts: the kept commits, else the branch, else `cut`, else the base."""

    branch: str
    kept: Kept | None = None
    cut: str | None = None
    to_read: str | None = None
    """Someone else's pull request, whose head the session may look at."""
    services: bool = True
    """Whether `container.start` runs. Code under review must not run before its reviewer does."""


class Brief(Value):
    """What the prompt is made from."""

    task: Task
    threads: tuple[Thread, ...]
    description: Message | None
    news: tuple[Message, ...] = ()
    """Messages still owed. Those added while the session runs are passed to it live."""
    setback: Failed | None = None
    closed_pull: str | None = None


class SessionSpec(Value):
    id: str
    workspace: str
    """Sessions of one workspace continue one conversation, one at a time."""
    checkout: Checkout
    brief: Brief
    may_write: bool = True
    """If not, only its result is taken out of the container."""
    labels: frozenset[str] = frozenset()
    """The card's, which may ask for a model."""
    seat: int = 0
    """Sessions that run side by side take the engines in turn."""
    avoid: str = ""
    """The model that wrote the change, and should not review it."""

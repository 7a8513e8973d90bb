"""How far a pull request that a person handed over has come."""

from datetime import datetime
from enum import StrEnum

from policies.pulls import Check, PullFacts
from policies.review.scorecard import Scorecard
from policies.value import Value

PASSES = 5


class Stage(StrEnum):
    PREFLIGHT = "preflight"
    DRIFTED = "drifted"
    REBASE = "rebase"
    REVIEW = "review"
    FIX = "fix"
    PUSH = "push"
    AGREEMENT = "agreement"
    """Its fork is locked, and a maintainer has to agree to a follow-up pull request."""
    CI = "ci"
    APPROVAL = "approval"
    READY = "ready"


PUBLISHED = (Stage.CI, Stage.APPROVAL, Stage.READY)
"""The stages in which the forge has all of the work."""


class Adoption(Value):
    by: str
    reviewed: bool
    """If not, it was handed over only to be merged."""
    stage: Stage
    head: str
    """The forge's head that the work stands on. Once published, the attested one."""
    commit: str
    """The work so far, which only the mirror may have."""
    floor: str
    """Where the contributor's commits end. The one fixup commit stands on it."""
    summary: str = ""
    snapshot: tuple[Check, ...] = ()
    """Red checks for the next fix."""
    since: str | None = None
    """Set while only what a repair added to this commit needs a review."""
    scorecard: Scorecard = Scorecard()
    fixes: tuple[str, ...] = ()
    fixup: str = ""
    """As a diff."""
    named: str = ""
    """The commit that a maintainer was asked about."""
    asked_at: datetime | None = None
    authors: frozenset[str] = frozenset()
    """Of the original, who are no less so of its follow-up."""
    kept_until: datetime | None = None

    def is_overtaken(self, pull: PullFacts) -> bool:
        """By a push. Once published, a clean update from the base leaves it as it was attested."""
        updated = self.stage in PUBLISHED and self.head in pull.updates
        return pull.pull.head != self.head and not updated

    def standing_on(self, head: str) -> "Adoption":
        return self.but(head=head, commit=head, floor=head)

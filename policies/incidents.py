"""Red checks that no pull request is to blame for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from policies.holds import Hold, Reason, Scope
from policies.pulls import Breakage, Check, CheckState, PullFacts

LAST_LINES = 25
"""Further up, a passing test may well log the very same words."""

_OUTSIDE_CAUSES = {
    "a full disk": r"no space left on device|disk quota exceeded|ENOSPC",
    "failing DNS": r"could not resolve host|failure in name resolution|EAI_AGAIN|no such host",
    "a missing or wrong secret": r"authentication (?:failed|required)|401 unauthorized"
    r"|bad credentials|(?:secret|token)\b.{0,40}\b(?:is empty|not set|missing)",
    "an outside outage": r"50[234] (?:bad gateway|service unavailable|gateway time)"
    r"|toomanyrequests|connection timed out|network is unreachable",
}
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT\S+ ")
_NOISE = re.compile(r"\b[0-9a-f]{7,}\b|\d+(?:\.\d+)?\s?m?s\b")
_TELLING = re.compile(r"error|fail|fatal|panic|exception", re.IGNORECASE)
_GENERIC = re.compile(r"exit(?:ed with| ?code| status)|job failed|failure - |\*\*\*", re.IGNORECASE)


def signature(check: Check, log: str) -> str:
    """What a failure has in common with others of the same cause. Empty if nothing tells."""
    ending = "\n".join([check.summary, *log.splitlines()[-LAST_LINES:]])
    for cause, pattern in _OUTSIDE_CAUSES.items():
        if re.search(pattern, ending, re.IGNORECASE):
            return cause
    lines = (_NOISE.sub("…", _TIMESTAMP.sub("", line)).strip() for line in log.splitlines())
    telling = [line for line in lines if _TELLING.search(line) and not _GENERIC.search(line)]
    return "\n".join(line[:200] for line in telling[-5:])


def incidents(pulls: Iterable[PullFacts], base_checks: Iterable[Check]) -> Iterator[Hold]:
    """One hold for each check that fails on the base too, or alike on several pull requests."""
    red_on_base = {check.job for check in base_checks if check.state is CheckState.FAILED}
    heads: defaultdict[Breakage, list[datetime]] = defaultdict(list)
    for facts in pulls:
        for breakage in dict.fromkeys(facts.breakages):
            based = breakage.job in red_on_base
            heads[breakage.but(signature="") if based else breakage].append(facts.head_since)
    for breakage, since in heads.items():
        if breakage.job in red_on_base:
            yield Hold(Reason.RED_BASE, min(since), subject=breakage.job)
        elif len(since) > 1 and breakage.signature:
            yield Hold(Reason.FAILING_ALIKE, min(since), None, breakage.job, breakage.signature)


def excuses(hold: Hold, facts: PullFacts) -> bool:
    """Whether this incident explains one of the pull request's red checks."""
    return hold.scope is Scope.REPAIRS and any(
        breakage.job == hold.subject
        and (hold.reason is Reason.RED_BASE or breakage.signature == hold.detail)
        for breakage in facts.breakages
    )

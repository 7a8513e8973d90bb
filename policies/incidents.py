"""Red checks that no pull request is to blame for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from policies.health.findings import Checkup
from policies.holds import Hold, Reason
from policies.pulls import Breakage, Check, CheckState, PullFacts

REMEMBERED_HEADS = 200
LAST_LINES = 25
"""Further up, a passing test may well log the very same words."""

FULL_DISK, NO_DNS = "a full disk", "failing DNS"
_OUTSIDE_CAUSES = {
    FULL_DISK: r"no space left on device|disk quota exceeded|ENOSPC",
    NO_DNS: r"could not resolve host|failure in name resolution|EAI_AGAIN|no such host",
    "a missing or wrong secret": r"authentication (?:failed|required)|401 unauthorized"
    r"|bad credentials|(?:secret|token)\b.{0,40}\b(?:is empty|not set|missing)",
    "an outside outage": r"50[234] (?:bad gateway|service unavailable|gateway time)"
    r"|toomanyrequests|connection timed out|network is unreachable",
}
_EMPTY_SECRET = re.compile(
    r"\b([A-Z][A-Z0-9_]{0,60}_(?:TOKEN|SECRET|PASSWORD|AUTH|KEY))\b.{0,30}\b(?:is empty|not set)"
)
_NAMED = "the empty secret "
HOST_EXCUSES = 2
"""A run that meets a trouble of the host a third time may well be its cause."""
OF_THE_HOST = (Reason.LOW_DISK, Reason.DNS_DOWN, Reason.OVERLOAD)
_SYMPTOMS = {
    Reason.LOW_DISK: {Reason.CANNOT_RUN},
    Reason.DNS_DOWN: {Reason.CANNOT_READ, Reason.MODEL_DOWN},
}
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT\S+ ")
_NOISE = re.compile(r"\b[0-9a-f]{7,}\b|\d+(?:\.\d+)?\s?m?s\b")
_TELLING = re.compile(r"error|fail|fatal|panic|exception", re.IGNORECASE)
_GENERIC = re.compile(r"exit(?:ed with| ?code| status)|job failed|failure - |\*\*\*", re.IGNORECASE)


def signature(check: Check, log: str) -> str:
    """What a failure has in common with others of the same cause. Empty if nothing tells."""
    ending = "\n".join([check.summary, *log.splitlines()[-LAST_LINES:]])
    if empty := _EMPTY_SECRET.search(ending):
        return _NAMED + empty[1]
    for cause, pattern in _OUTSIDE_CAUSES.items():
        if re.search(pattern, ending, re.IGNORECASE):
            return cause
    lines = (_NOISE.sub("…", _TIMESTAMP.sub("", line)).strip() for line in log.splitlines())
    telling = [line for line in lines if _TELLING.search(line) and not _GENERIC.search(line)]
    return "\n".join(line[:200] for line in telling[-5:])


def incidents(
    pulls: Iterable[PullFacts], base_checks: Iterable[Check], host: Checkup | None = None
) -> Iterator[Hold]:
    """One hold for each check that fails on the base too, or alike on several pull requests."""
    blamed = dict(host.blamed if host else ())
    red_on_base = {check.job for check in base_checks if check.state is CheckState.FAILED}
    heads: defaultdict[Breakage, list[datetime]] = defaultdict(list)
    for facts in (each for each in pulls if each.pull.head not in blamed):
        for breakage in dict.fromkeys(facts.breakages):
            # No change to the base would mend a secret.
            based = breakage.job in red_on_base and not breakage.signature.startswith(_NAMED)
            heads[breakage.but(signature="") if based else breakage].append(facts.head_since)
    for breakage, since in heads.items():
        witnesses = len(since) + (breakage.job in red_on_base)
        if breakage.signature and witnesses > 1:
            yield Hold(Reason.FAILING_ALIKE, min(since), None, breakage.job, breakage.signature)
        elif breakage.job in red_on_base:
            yield Hold(Reason.RED_BASE, min(since), subject=breakage.job)


def explains(hold: Hold, breakage: Breakage) -> bool:
    """Whether a failed check is put down to this incident."""
    match hold.reason:
        case Reason.RED_BASE:
            return breakage.job == hold.subject
        case Reason.FAILING_ALIKE:
            return breakage == Breakage(hold.subject, hold.detail)
        case Reason.DNS_DOWN if hold.subject:  # Other resolvers still answer.
            return breakage.signature == NO_DNS
        case Reason.OVERLOAD if hold.subject:  # It has become this host's normal state.
            return False
        case Reason.DNS_DOWN | Reason.LOW_DISK | Reason.OVERLOAD:
            return True  # Each of their symptoms looks like another bug.
        case _:
            return False


def excuses(hold: Hold, facts: PullFacts) -> bool:
    """Whether this incident explains one of the pull request's red checks."""
    return any(explains(hold, breakage) for breakage in facts.breakages)


def is_outside_trouble(holds: Iterable[Hold], check: Check) -> bool:
    """Whether a red check of the base is put down to something that no commit would mend."""
    for hold in holds:
        outside = hold.detail in _OUTSIDE_CAUSES or hold.detail.startswith(_NAMED)
        if hold.reason is Reason.FAILING_ALIKE and hold.subject == check.job and outside:
            return True
        if hold.reason in OF_THE_HOST and explains(hold, Breakage(check.job, "")):
            return True
    return False


def by_its_cause(hold: Hold, on_base: Iterable[Breakage]) -> Hold:
    """A base that is red for an empty secret raises the alert that pull requests soon would."""
    for job, cause in ((each.job, each.signature) for each in on_base):
        if hold.reason is Reason.RED_BASE and hold.subject == job and cause.startswith(_NAMED):
            return hold.but(reason=Reason.FAILING_ALIKE, detail=cause)
    return hold


def with_blame(checkup: Checkup, earlier: Checkup | None, pulls: Iterable[PullFacts]) -> Checkup:
    """Until they fail anew, the host's victims are no sign of another incident.

    Or their old failures would look alike once the host is well, and not be run again.
    """
    blamed = dict(earlier.blamed if earlier else ())
    for facts in pulls:
        red = frozenset(check.id for check in facts.checks_that(CheckState.FAILED))
        known = blamed.pop(facts.pull.head, None)
        if any(excuses(hold, facts) for hold in checkup.holds):
            blamed[facts.pull.head] = red
        elif known is not None and facts.breakages and red <= known:
            blamed[facts.pull.head] = known
    return checkup.but(blamed=tuple(blamed.items())[-REMEMBERED_HEADS:])


def true_causes(holds: Sequence[Hold]) -> tuple[Hold, ...]:
    """Without those that are only symptoms of a trouble of the host."""
    return tuple(hold for hold in holds if not any(_causes(other, hold) for other in holds))


def _causes(cause: Hold, hold: Hold) -> bool:
    if cause.reason not in OF_THE_HOST:
        return False
    if hold.reason in (Reason.RED_BASE, Reason.FAILING_ALIKE):
        return explains(cause, Breakage(hold.subject, hold.detail))
    partly = cause.reason is Reason.DNS_DOWN and cause.subject
    return not partly and hold.reason in _SYMPTOMS.get(cause.reason, ())

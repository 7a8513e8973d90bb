"""What `health` and `doctor` have to say, check by check."""

from datetime import datetime
from enum import StrEnum

from policies.holds import Hold
from policies.value import Value


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


class Finding(Value):
    name: str
    status: Status
    detail: str
    """Plain sentences. Unless all is well, they end with the fix."""


def ok(name: str, detail: str) -> Finding:
    return Finding(name, Status.OK, detail)


def warning(name: str, detail: str) -> Finding:
    return Finding(name, Status.WARNING, detail)


def problem(name: str, detail: str) -> Finding:
    return Finding(name, Status.PROBLEM, detail)


class Checkup(Value):
    at: datetime
    findings: tuple[Finding, ...] = ()
    holds: tuple[Hold, ...] = ()
    """What the problems among the findings call for."""
    blamed: tuple[tuple[str, frozenset[str]], ...] = ()
    """Heads whose failed checks, by their ids, were put down to the host. Oldest first."""

    @staticmethod
    def of(findings: tuple[Finding, ...], hold: Hold) -> "Checkup":
        """With the hold if there are problems, which become its detail."""
        detail = " ".join(each.detail for each in findings if each.status is Status.PROBLEM)
        return Checkup(hold.since, findings, (hold.but(detail=detail),) if detail else ())

    def __add__(self, other: "Checkup") -> "Checkup":
        return Checkup(other.at, self.findings + other.findings, self.holds + other.holds)

"""The lanes' findings become one verdict, in plain code, so that anyone can work it out again."""

from collections import defaultdict
from collections.abc import Iterable

from policies.review.results import Finding, Lane, Severity
from policies.value import Value

BUDGET = 1000
GATE = 850
COSTS = {Severity.NIT: 10, Severity.MINOR: 40, Severity.MAJOR: 200, Severity.BLOCKER: 400}


class Scorecard(Value):
    findings: tuple[Finding, ...] = ()
    """One for each line, the strictest first."""
    lost: tuple[Lane, ...] = ()
    """Optional lanes that gave no result."""

    @property
    def score(self) -> int:
        return max(0, BUDGET - sum(COSTS[finding.severity] for finding in self.findings))

    @property
    def grave(self) -> tuple[Finding, ...]:
        return tuple(f for f in self.findings if f.severity in (Severity.MAJOR, Severity.BLOCKER))

    @property
    def passes(self) -> bool:
        return self.score >= GATE and not self.grave

    @property
    def to_fix(self) -> tuple[Finding, ...]:
        """The small ones too, if they alone would fail it."""
        small = Scorecard(self.findings[len(self.grave) :])
        return self.grave if small.passes else self.findings


def scorecard(findings: Iterable[Finding], lost: Iterable[Lane] = ()) -> Scorecard:
    """Findings about one line are one finding, and the stricter severity wins."""
    by_line: defaultdict[tuple[str, int], list[Finding]] = defaultdict(list)
    for finding in findings:
        path = finding.path.strip().removeprefix("/workspace/").removeprefix("./")
        by_line[path, finding.line].append(finding)
    merged = [
        Finding(
            path=path,
            line=line,
            severity=max((each.severity for each in same), key=COSTS.__getitem__),
            message=" ".join(sorted({each.message for each in same})).strip()[:2000],
        )
        for (path, line), same in by_line.items()
    ]
    merged.sort(key=lambda finding: (-COSTS[finding.severity], finding.path, finding.line))
    return Scorecard(tuple(merged), tuple(sorted(lost)))

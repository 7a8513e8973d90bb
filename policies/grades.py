"""How the worker has done over some days: the figures, their grades, and what keeps failing."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from statistics import fmean
from typing import NamedTuple, TypeVar

from policies import history as h
from policies.value import Value

FEWEST = 5
"""Fewer cases than this prove nothing, and get no grade."""
EXAMPLES = 5

_T = TypeVar("_T")
_VARYING = re.compile(r"\b[0-9a-f]{7,}\b|\d+")


class Ended(NamedTuple):
    """A session that is over."""

    job: str
    kind: str
    at: datetime
    seconds: float
    cost_usd: float
    failure: str = ""
    evidence: str = ""
    repaired: tuple[str, ...] = ()
    """The red checks that it was started for."""
    by_model: bool = True
    """A plain command that fails has done its job."""


class Spell(NamedTuple):
    """A time for which a card or a pull request waited."""

    subject: str
    start: datetime
    end: datetime
    on_people: bool
    """Else it was the agent's turn."""


class Period(NamedTuple):
    days: float
    opened: int
    merged: int
    sessions: Sequence[Ended]
    spells: Sequence[Spell]
    queue: Sequence[tuple[datetime, h.Happening]]


class Effort(Value):
    kind: str
    sessions: int
    failed: int
    hours: float
    cost_usd: float


class QueueFigures(Value):
    arrivals: int
    arrivals_per_day: float
    landed: int
    wait_p50_seconds: float | None
    wait_p95_seconds: float | None
    runs: int
    batch_width: float | None
    failure_rate: float | None
    bisection_depth: int
    ejections: int
    innocent: int
    flaky_checks: dict[str, int]


class Grade(Value):
    name: str
    value: float | None
    unit: str
    limit: float
    passed: bool | None
    """None with too few cases."""
    advice: str


class Recurrence(Value):
    what: str
    times: int
    last: datetime
    where: tuple[str, ...]
    evidence: str


class Grades(Value):
    pulls_opened: int
    pulls_merged: int
    total: Effort
    by_kind: tuple[Effort, ...]
    hours_waiting_on_people: float
    queue: QueueFigures
    grades: tuple[Grade, ...]
    recurring: tuple[Recurrence, ...]


def score(period: Period) -> Grades:
    kinds = _grouped((each.kind, each) for each in period.sessions)
    efforts = sorted(map(_effort, kinds, kinds.values()), key=lambda each: -each.sessions)
    total, queue = _effort("all", period.sessions), _queue(period)
    waits = _hours_on_people(period.spells)
    return Grades(
        period.opened,
        period.merged,
        total,
        tuple(efforts),
        sum(waits),
        queue,
        tuple(_grades(period, queue, waits)),
        _recurring(period),
    )


def percentile(values: Sequence[float], share: float) -> float | None:
    """By nearest rank, so that it is a value that really occurred."""
    return sorted(values)[math.ceil(share * len(values)) - 1] if values else None


def _grouped(pairs: Iterable[tuple[str, _T]]) -> dict[str, list[_T]]:
    groups: defaultdict[str, list[_T]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def _effort(kind: str, sessions: Sequence[Ended]) -> Effort:
    return Effort(
        kind,
        len(sessions),
        sum(bool(each.failure) for each in sessions),
        sum(each.seconds for each in sessions) / 3600,
        sum(each.cost_usd for each in sessions),
    )


def _hours_on_people(spells: Iterable[Spell]) -> list[float]:
    """For each subject. Reasons that overlap count once, and not while it is the agent's turn."""
    subjects = _grouped((spell.subject, spell) for spell in spells).values()
    waits = (_covered(all) - _covered(s for s in all if not s.on_people) for all in subjects)
    return [wait / timedelta(hours=1) for wait in waits if wait]


def _covered(spells: Iterable[Spell]) -> timedelta:
    total, reached = timedelta(), None
    for _, start, end, _ in sorted(spells):
        start = max(start, reached or start)
        reached = max(start, end)
        total += reached - start
    return total


def _all(period: Period, kind: type[_T]) -> list[_T]:
    return [each for _, each in period.queue if isinstance(each, kind)]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _queue(period: Period) -> QueueFigures:
    arrivals = len(_all(period, h.Enqueued))
    waits = [each.waited for each in _all(period, h.Landed)]
    runs = [run for run in _all(period, h.RunEnded) if run.passed is not None]
    return QueueFigures(
        arrivals=arrivals,
        arrivals_per_day=arrivals / period.days,
        landed=len(waits),
        wait_p50_seconds=percentile(waits, 0.5),
        wait_p95_seconds=percentile(waits, 0.95),
        runs=len(runs),
        batch_width=fmean(run.width for run in runs) if runs else None,
        failure_rate=_share(sum(not run.passed for run in runs), len(runs)),
        bisection_depth=max((run.depth for run in runs), default=0),
        ejections=len(_all(period, h.Ejected)),
        innocent=len(_all(period, h.Acquitted)),
        flaky_checks=dict(Counter(each.check for each in _all(period, h.Flaked)).most_common()),
    )


def _grades(period: Period, queue: QueueFigures, waits: list[float]) -> Iterator[Grade]:
    def grade(
        name: str, value: float | None, unit: str, limit: float, cases: int, advice: str
    ) -> Grade:
        passed = None if value is None or cases < FEWEST else value <= limit
        return Grade(name, value, unit, limit, passed, advice)

    def share(name: str, part: int, whole: int, limit: float, advice: str) -> Grade:
        return grade(name, _share(part, whole), "share", limit, whole, advice)

    advice = "See the recurring failures, and `cardcrew logs`."
    agents = _effort("", [each for each in period.sessions if each.by_model])
    yield share("Sessions that fail", agents.failed, agents.sessions, 0.1, advice)
    repairs = sum(bool(each.repaired) for each in period.sessions)
    advice = "Name the checks to run before a commit in `agent.instructions`."
    yield share("Sessions spent on red checks", repairs, agents.sessions, 0.2, advice)
    advice = "Begin the day with `cardcrew why`, and review the bottom of a chain first."
    median = percentile([hours * 3600 for hours in waits], 0.5)
    yield grade("Wait for people, median", median, "seconds", 86_400, len(waits), advice)
    advice = "Make CI quicker, or raise `merge.slots` as far as `cardcrew health` allows."
    yield grade(
        "Wait in the queue, p95", queue.wait_p95_seconds, "seconds", 3600, queue.landed, advice
    )
    advice = "Have pull requests run the same checks as a batch."
    yield grade("Queue runs that fail", queue.failure_rate, "share", 0.3, queue.runs, advice)
    advice = "Mend the flaky checks, or the base."
    yield share("Ejected though innocent", queue.innocent, queue.arrivals, 0.01, advice)
    flakes = sum(queue.flaky_checks.values())
    yield share("Flakes for each queue run", flakes, queue.runs, 0.05, "Mend the flaky checks.")


def _recurring(period: Period) -> tuple[Recurrence, ...]:
    """What happened more than once, the most frequent first, each with its latest evidence."""
    alike = _grouped(_failures(period))
    found = []
    for cases in (cases for cases in alike.values() if len(cases) > 1):
        cases.sort(key=lambda case: case.last, reverse=True)
        where = tuple(dict.fromkeys(place for case in cases for place in case.where))
        found.append(cases[0].but(times=len(cases), where=where[:EXAMPLES]))
    return tuple(sorted(found, key=lambda each: -each.times))


def _failures(period: Period) -> Iterator[tuple[str, Recurrence]]:
    def case(
        what: str, at: datetime, where: str, evidence: str, telling: bool = False
    ) -> tuple[str, Recurrence]:
        """If the evidence is `telling`, cases are alike only if it is, but for numbers and ids."""
        key = what + (_VARYING.sub("", evidence[:300]) if telling else "")
        return key, Recurrence(what, 1, at, (where,) if where else (), evidence)

    for each in period.sessions:
        if each.failure:
            what = f"A session failed: {each.failure.replace('_', ' ')}"
            yield case(what, each.at, each.job, each.evidence, telling=True)
        for check in each.repaired:
            yield case(f"The check {check} needed a repair", each.at, each.job, "")
    for at, happening in period.queue:
        match happening:
            case h.Ejected(pull=pull, evidence=evidence):
                yield case("Ejected from the queue", at, f"pull-{pull}", evidence, telling=True)
            case h.Flaked(check=check, evidence=evidence):
                yield case(f"The check {check} is flaky", at, "", evidence)
            case _:
                pass

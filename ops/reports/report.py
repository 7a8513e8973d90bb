"""`cardcrew report`: what was done, at what cost, and how well."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Column
from rich.text import Text

from ops.reports import records, terminal
from ops.reports.snapshot import Snapshot, job_ref, snapshots
from ops.reports.terminal import grid, section, text
from ops.reports.transcript import Kind, Step
from policies.actions import counted, span
from policies.grades import Effort, Grade, Grades, QueueFigures, Recurrence, score

MOST_RECURRENCES = 10

_VERDICTS = {True: ("✓ pass", "green"), False: ("✗ fail", "bold red"), None: ("· too few", "dim")}


def report(config: Path, days: int, as_json: bool) -> None:
    all, problems = snapshots(config)
    cards = [(snapshot, score(records.period(snapshot, days))) for snapshot in all]
    if as_json:
        projects = [snapshot.as_json() | terminal.fields(card) for snapshot, card in cards]
        terminal.print_json({"days": days, "projects": projects, "problems": problems})
        return
    parts = (part for snapshot, card in cards for part in _project(snapshot, card, days))
    terminal.show(*map(terminal.problem, problems), *parts)


def _project(snapshot: Snapshot, card: Grades, days: int) -> Iterator[RenderableType]:
    yield Group(terminal.freshness(snapshot), "")
    yield section(
        f"The last {counted(days, 'day')}",
        _figures(
            ("Pull requests", f"{card.pulls_opened} opened, {card.pulls_merged} merged"),
            ("Waiting on people", f"{card.hours_waiting_on_people:,.1f} hours"),
        ),
    )
    heading = [text(name, "dim") for name in ("Kind", "Sessions", "Failed", "Hours", "Cost")]
    rows = [heading, *map(_effort, card.by_kind), _effort(card.total, "bold")]
    yield section("Sessions", grid(rows, Column(), *(Column(justify="right") for _ in range(4))))
    yield section("Queue", _queue(card.queue))
    columns = Column(), Column(), Column(justify="right"), Column()
    yield section("Grades", grid(map(_grade, card.grades), *columns), *_advice(card))
    recurring = (_recurrence(snapshot, each) for each in card.recurring[:MOST_RECURRENCES])
    yield section("Recurring failures", *recurring)


def _figures(*rows: tuple[str, str]) -> RenderableType:
    return grid(((text(name, "dim"), text(value)) for name, value in rows), Column(width=17))


def _effort(effort: Effort, style: str = "") -> list[Text]:
    figures = (effort.sessions, effort.failed, f"{effort.hours:,.1f}", f"${effort.cost_usd:,.2f}")
    return [text(str(each), style) for each in (effort.kind, *figures)]


def _queue(queue: QueueFigures) -> RenderableType:
    p50, p95 = (_shown(s, "seconds") for s in (queue.wait_p50_seconds, queue.wait_p95_seconds))
    flaky = ", ".join(f"{name} ({times})" for name, times in queue.flaky_checks.items())
    return _figures(
        ("Arrivals", f"{queue.arrivals_per_day:.1f} a day, {queue.arrivals} in all"),
        ("Wait", f"p50 {p50}, p95 {p95}" if queue.landed else "none has landed"),
        ("Runs", f"{queue.runs}, of which {queue.failure_rate:.0%} failed" if queue.runs else "0"),
        ("Batch width", f"{queue.batch_width:.1f} on average" if queue.runs else "-"),
        ("Bisection depth", f"{queue.bisection_depth} at most"),
        ("Ejections", f"{queue.ejections}, of which {queue.innocent} proved innocent"),
        ("Flaky checks", flaky or "none"),
    )


def _shown(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit == "share":
        return f"{value:.1%}".replace(".0%", "%")
    # Whole units would show a wait that is over its limit as equal to it.
    if value > 3600:
        return f"{round(value / 3600, 1):g} hours"
    return span(timedelta(seconds=value))


def _grade(grade: Grade) -> list[Text]:
    value, limit = (_shown(each, grade.unit) for each in (grade.value, grade.limit))
    verdict = text(*_VERDICTS[grade.passed])
    return [verdict, text(grade.name), text(value, "bold"), text(f"at most {limit}", "dim")]


def _advice(card: Grades) -> Iterator[Text]:
    return (text(f"→ {grade.advice}", "yellow") for grade in card.grades if grade.passed is False)


def _recurrence(snapshot: Snapshot, each: Recurrence) -> Group:
    where = f", on {', '.join(map(job_ref, each.where))}" if each.where else ""
    when = f"  last {span(snapshot.now - each.last)} ago{where}"
    evidence = Step(Kind.OUTPUT, each.evidence).brief.splitlines()
    return Group(
        Text.assemble(
            text(f"{each.times} times: ", "bold red"), text(each.what), text(when, "dim")
        ),
        *(text(f"  │ {line}", "dim") for line in evidence),
    )

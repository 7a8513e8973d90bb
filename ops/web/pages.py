"""The pages. Templates escape all that they are given."""

from collections import Counter, defaultdict
from datetime import date
from functools import cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ops.reports import records, words
from ops.reports.logs import GONE
from ops.reports.snapshot import Session, Snapshot, job_ref, ranked, sessions
from ops.reports.transcript import Log, Step
from ops.web import drawing
from policies.actions import counted, span
from policies.health.findings import Finding, Status
from policies.overview import chains
from runner.settings.web import job_path

DAYS = 30
MOST_ROWS = 50
LATEST_SESSIONS = 6
LOG_BYTES = 2 * 2**20
MOST_STEPS = 300


class Transcript(NamedTuple):
    session: Session
    steps: list[Step]
    cut: bool


def overview(all: list[Snapshot], shown: list[Snapshot], problems: list[str]) -> str:
    merged, cost = Counter[date](), defaultdict[date, float](float)
    for snapshot in shown:
        for day in records.days(snapshot.source, shown[0].now.date(), DAYS):
            merged[day.date] += day.merged
            cost[day.date] += day.cost_usd
    samples = [each for snapshot in shown for each in records.disk_samples(snapshot.source)]
    times = [each.at for each in samples]
    return _render(
        "overview.html",
        root="./",
        all=all,
        shown=shown,
        problems=problems,
        actions=ranked(shown),
        sessions=[(each, session) for each in shown for session in each.sessions],
        queue=[(each, item) for each in shown for item in each.queue],
        waiting=[(each, item) for each in shown for item in each.waiting],
        graphs=[(each, links) for each in shown if (links := list(chains(each.items)))],
        findings=_worst_first(shown),
        days=list(merged),
        merged=drawing.bars(dict(merged), lambda count: f"{count:,.0f}") if shown else None,
        cost=drawing.bars(cost, _dollars) if shown else None,
        disks=drawing.disk_lines(samples, min(times), max(times)) if samples else [],
        sampled_since=min(times, default=None),
    )


def _worst_first(shown: list[Snapshot]) -> list[Finding]:
    """Projects on one host run many of the same checks."""
    order = list(Status)
    findings = sorted((f for s in shown for f in s.health), key=lambda f: -order.index(f.status))
    unique: dict[str, Finding] = {}
    for finding in findings:
        unique.setdefault(finding.name, finding)
    return list(unique.values())


def _dollars(amount: float) -> str:
    return f"${amount:,.0f}" if amount >= 100 or amount == int(amount) else f"${amount:.2f}"


def job(snapshot: Snapshot, name: str) -> str | None:
    """None if the project knows nothing of it."""
    item = snapshot.item_of(name)
    with snapshot.source.reading() as db:
        found = list(sessions(snapshot.source, db, [name])) if db else []
    if not (item or found):
        return None
    live = [each for each in found if each.open]
    past = [each for each in reversed(found) if not each.open]
    return _render(
        "job.html",
        root="../../",
        snapshot=snapshot,
        name=name,
        item=item,
        title=item.subject.title if item else found[-1].title,
        transcripts=[_transcript(snapshot, each) for each in live + past[:LATEST_SESSIONS]],
        earlier=len(past[LATEST_SESSIONS:]),
        gone=GONE,
    )


def _transcript(snapshot: Snapshot, session: Session) -> Transcript:
    log = Log(session.log, snapshot.source.secrets)
    skipped, steps = log.skip_to_last(LOG_BYTES), list(log.read())
    return Transcript(session, steps[-MOST_STEPS:], skipped or len(steps) > MOST_STEPS)


def _render(template: str, **context: object) -> str:
    return words.printable(_environment().get_template(template).render(context))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "say": lambda value: Markup(words.html(value)),
        "address": words.address,
        "span": span,
        "counted": counted,
        "job_ref": job_ref,
        "graph": drawing.graph,
    }
    environment.globals |= {"job_path": job_path, "most": MOST_ROWS}
    return environment

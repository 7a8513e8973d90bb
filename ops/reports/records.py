"""The past: ended sessions, waits, and what the queue put on record."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, get_args

from pydantic import TypeAdapter

from ops.reports import words
from ops.reports.snapshot import Snapshot, moment, seen
from ops.reports.sources import Source
from policies import blockers as b
from policies.grades import Ended, Period, Spell
from policies.health.disk import DiskSample
from policies.history import Happening
from policies.overview import AGENTS_TURN, CHAINED
from policies.sessions import RunCommand
from runner.store import health
from runner.store.reading import MERGED, OPENED, WAITED

_ON_PEOPLE = {
    kind.__name__: not issubclass(kind, AGENTS_TURN)
    for kind in get_args(b.Blocker)
    if issubclass(kind, AGENTS_TURN)
    or (kind.on in (b.Party.REVIEWER, b.Party.PERSON) and not issubclass(kind, CHAINED))
}


class Day(NamedTuple):
    date: date
    merged: int
    cost_usd: float


def _stored(at: datetime) -> str:
    """Times are stored as JSON strings in UTC, so they compare as text."""
    return f'"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}'


def days(source: Source, last: date, count: int) -> list[Day]:
    dates = [last - timedelta(days=back) for back in reversed(range(count))]
    merged, cost = {}, {}
    with source.reading() as db:
        if db:
            start = f'"{dates[0]}'
            query = "SELECT substr(at, 2, 10), count(*) FROM history WHERE what = ? AND at >= ?"
            merged = dict(db.execute(f"{query} GROUP BY 1", (MERGED, start)))
            query = "SELECT substr(ended_at, 2, 10), sum(cost_usd) FROM session WHERE ended_at >= ?"
            cost = dict(db.execute(f"{query} GROUP BY 1", (start,)))
    return [Day(day, merged.get(str(day), 0), cost.get(str(day), 0)) for day in dates]


def disk_samples(source: Source) -> tuple[DiskSample, ...]:
    with source.reading() as db:
        return health.samples.validate_json((db and seen(db, health.SAMPLES_KEY)) or "[]")


def pulls(db: sqlite3.Connection, start: datetime) -> tuple[int, int]:
    """How many were opened, and how many merged. One that was reopened counts once."""
    query = "SELECT what, count(DISTINCT detail) FROM history WHERE what IN (?, ?) AND at >= ?"
    counts = dict(db.execute(f"{query} GROUP BY 1", (OPENED, MERGED, _stored(start))))
    return counts.get(OPENED, 0), counts.get(MERGED, 0)


def ended(db: sqlite3.Connection, start: datetime) -> Iterator[Ended]:
    query = """
        SELECT job, json_extract(spec, '$.brief.task'), json_extract(launch, '$.at'), ended_at,
            cost_usd, json_extract(ending, '$.cause'), json_extract(ending, '$.evidence')
        FROM session WHERE ended_at >= ?
    """
    for job, task, began, end, cost, cause, evidence in db.execute(query, (_stored(start),)):
        if began or cause:  # Else it was called off before it started.
            task, at = json.loads(task), moment(end)
            seconds = (at - moment(began or end)).total_seconds()
            checks = tuple(check["name"] for check in task.get("checks", ()))
            kind, by_model = words.kind(task["tag"]), task["tag"] != RunCommand.__name__
            yield Ended(job, kind, at, seconds, cost, cause or "", evidence or "", checks, by_model)


def period(snapshot: Snapshot, length: int) -> Period:
    """The last `length` days, or as many as there are on record."""
    start = snapshot.now - timedelta(days=length)
    with snapshot.source.reading() as db:
        if db is None:
            return Period(length, 0, 0, (), (), ())
        first = db.execute("SELECT at FROM history ORDER BY id LIMIT 1").fetchone()
        known = (snapshot.now - moment(first[0])) / timedelta(days=1) if first else length
        return Period(
            min(length, max(known, 1)),
            *pulls(db, start),
            list(ended(db, start)),
            list(_spells(db, snapshot, start)),
            list(_happenings(db, start)),
        )


def _spells(db: sqlite3.Connection, snapshot: Snapshot, start: datetime) -> Iterator[Spell]:
    query = "SELECT detail, at FROM history WHERE what = ? AND at >= ?"
    waits = [
        (subject, name, moment(since), moment(at))
        for detail, at in db.execute(query, (WAITED, _stored(start)))
        for subject, name, since in [detail.rsplit(" ", 2)]
    ]
    end = snapshot.now if snapshot.running else snapshot.as_of or snapshot.now
    waits += [(str(w.thread), type(w.blocker).__name__, w.since, end) for w in snapshot.waits]
    for subject, name, since, until in waits:
        # A question is counted on its card, and not again on the pull request that it holds up.
        if name in _ON_PEOPLE:
            again = name == b.AwaitsAnswer.__name__ and subject.startswith("pull")
            yield Spell(subject, max(since, start), until, _ON_PEOPLE[name] and not again)


def _happenings(db: sqlite3.Connection, start: datetime) -> Iterator[tuple[datetime, Happening]]:
    reader: TypeAdapter[Happening] = TypeAdapter(Happening)
    names = [kind.__name__ for kind in get_args(Happening)]
    query = (
        f"SELECT at, detail FROM history WHERE at >= ? AND what IN ({','.join('?' * len(names))})"
    )
    for at, detail in db.execute(query, (_stored(start), *names)):
        yield moment(at), reader.validate_json(detail)

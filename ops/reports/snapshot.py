"""A project as its worker last recorded it."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ops.lock import liveness
from ops.reports import words
from ops.reports.sources import Source, fleet
from ops.reports.transcript import Kind, Log
from policies import blockers as b
from policies.actions import Action, actions, span
from policies.errors import SetupError
from policies.health.findings import Finding
from policies.holds import Hold
from policies.overview import Item, Stage, Survey, Wait, items, ref, thread_named
from runner.store import health
from runner.store.reading import SURVEY

_SURVEY: TypeAdapter[Survey] = TypeAdapter(Survey)
_BLOCKER: TypeAdapter[b.Blocker] = TypeAdapter(b.Blocker)
_SESSIONS = """
    SELECT id, job, workspace, engine, model, cost_usd, open,
        json_extract(spec, '$.brief.task.tag'), json_extract(spec, '$.brief.description.title'),
        json_extract(launch, '$.at'), ended_at,
        coalesce(json_extract(ending, '$.cause'), json_extract(ending, '$.tag'))
    FROM session WHERE {} ORDER BY number
"""
LATEST_BYTES = 64 * 1024


def moment(stored: str) -> datetime:
    return datetime.fromisoformat(stored.strip('"'))


@dataclass(frozen=True)
class Session:
    id: str
    job: str
    log: Path
    agent: str
    cost_usd: float
    open: bool
    kind: str
    title: str
    started: datetime | None
    ended: datetime | None
    ending: str

    def state(self, now: datetime) -> str:
        if self.started is None:
            return "about to start" if self.open else "never started"
        length = span((self.ended or now) - self.started)
        return f"running for {length}" if self.open else f"{self.ending} after {length}"


def sessions(source: Source, db: sqlite3.Connection, jobs: Sequence[str] = ()) -> Iterator[Session]:
    """All of these jobs', or else those that have not ended."""
    which = f"job IN ({','.join('?' * len(jobs))})" if jobs else "open = 1"
    rows = db.execute(_SESSIONS.format(which), jobs)
    for id, job, workspace, engine, model, cost, open, task, title, start, end, ending in rows:
        failed = ending and ending.islower()
        yield Session(
            id,
            job,
            source.folders.workspace(workspace) / f"{id}.log",
            model or engine,
            cost,
            bool(open),
            words.kind(task),
            title or "",
            moment(start) if start else None,
            moment(end) if end else None,
            f"failed ({ending.replace('_', ' ')})" if failed else (ending or "").lower(),
        )


def seen(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT value FROM seen WHERE key = ?", (key,)).fetchone()
    return str(row[0]) if row else None


def waits(db: sqlite3.Connection) -> list[Wait]:
    rows = db.execute("SELECT subject, blocker, since FROM blocker ORDER BY id")
    return [Wait(thread_named(on), _BLOCKER.validate_json(why), moment(at)) for on, why, at in rows]


class Snapshot:
    def __init__(self, source: Source) -> None:
        self.source, self.name, self.now = source, source.name, datetime.now(UTC)
        self.survey, self.waits = Survey(), list[Wait]()
        self.sessions: list[Session] = []
        self.health: tuple[Finding, ...] = ()
        with source.reading() as db:
            if db:
                self.survey = _SURVEY.validate_json(seen(db, SURVEY) or "{}")
                self.waits, self.sessions = waits(db), list(sessions(source, db))
                if checkup := seen(db, health.CHECKUP_KEY):
                    self.health = health.checkup.validate_json(checkup).findings
        self.items = items(self.survey.subjects, self.waits)
        life = liveness(source.folders.root)
        self.as_of, self.state = life.last_turn, "running" if life.running else "stopped"
        if life.is_silent(self.now):
            self.state = "stuck"

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def freshness(self) -> str:
        """Whether the worker runs, and how old all this is."""
        if self.as_of is None:
            return "The worker is stopped, and has not run here yet."
        age = span(self.now - self.as_of)
        if self.running:
            return f"The worker is running, and was last heard from {age} ago."
        return f"The worker is {self.state}. This is how things stood {age} ago."

    @cached_property
    def actions(self) -> list[Action]:
        return actions(self.items, self.survey.holds, self.now)

    @property
    def holds(self) -> list[Hold]:
        now = self.now
        return [h for h in self.survey.holds if h.in_force(now) or h.deserves_alert(now)]

    @property
    def waiting(self) -> list[Item]:
        """The longest wait first."""
        return sorted((i for i in self.items if i.waits), key=lambda item: item.waits[0].since)

    @property
    def queue(self) -> list[Item]:
        """In order. Then the approved pull requests that only CI or a hold keeps out of it."""
        places = {
            item: wait.blocker.place
            for item in self.items
            for wait in item.waits
            if isinstance(wait.blocker, b.InQueue)
        }
        approved = (i for i in self.items if i.stage is Stage.APPROVED and i not in places)
        outside = [item for item in approved if all(map(_passes_by_itself, item.waits))]
        return sorted(places, key=lambda item: places[item]) + outside

    def url(self, action: Action) -> str:
        url = words.address(action.subject.url) if action.subject else ""
        return url or self.source.settings.board.url

    def item_of(self, job: str) -> Item | None:
        return next((item for item in self.items if item.subject.job == job), None)

    def find(self, name: str) -> Item | None:
        """By a card's or a pull request's number, key or address. A card goes first."""
        wanted = name.strip().removeprefix("#").lower()
        subjects = ((each, item) for item in self.items for each in item.subjects)
        for each, item in sorted(subjects, key=lambda pair: pair[0].thread.kind):
            if wanted in (each.thread.id.lower(), str(each.thread).lower(), each.url.lower()):
                return item
        return self.item_of(f"card-{wanted.upper()}")

    def jobs_about(self, name: str) -> list[str]:
        """A card's or a pull request's own job, and those of the mentions in its threads."""
        item, key = self.find(name), name.strip().removeprefix("#").upper()
        threads = [str(each.thread) for each in item.subjects] if item else []
        threads = threads or [f"card-{key}", f"pull-{key}"]
        jobs = [item.subject.job if item else name, *threads, *(f"mention-{t}" for t in threads)]
        return list(dict.fromkeys(jobs))

    def latest(self, session: Session) -> str:
        """The last thing that the agent said or did, in one line."""
        log = Log(session.log, self.source.secrets)
        log.skip_to_last(LATEST_BYTES)
        own = [step for step in log.read() if step.kind in (Kind.SAYS, Kind.TOOL, Kind.RESULT)]
        return " ".join(own[-1].text[:300].split()) if own else ""

    def as_json(self) -> dict[str, Any]:
        return {"project": self.name, "worker": self.state, "as_of": self.as_of}


def _passes_by_itself(wait: Wait) -> bool:
    if isinstance(wait.blocker, b.RedCheck):
        return False
    return wait.blocker.on is b.Party.CI or isinstance(wait.blocker, b.OnHold)


def job_ref(job: str) -> str:
    """What the job is about, as people write it."""
    name = job.removeprefix("mention-")
    return ref(thread_named(name).id) if name.startswith(("card-", "pull-")) else job


def snapshots(config: Path) -> tuple[list[Snapshot], list[str]]:
    """Of each project that can be read, and what is wrong with the others."""
    found = fleet(config)
    taken, problems = [], list(found.problems)
    for source in found.sources:
        try:
            taken.append(Snapshot(source))
        except SetupError as error:
            if not config.is_dir():
                raise
            problems.append(str(error))
    return taken, problems


def ranked(all: list[Snapshot]) -> list[tuple[Snapshot, Action]]:
    """The actions of several projects as one list."""
    pairs = ((snapshot, action) for snapshot in all for action in snapshot.actions)
    return sorted(pairs, key=lambda pair: pair[1].rank)

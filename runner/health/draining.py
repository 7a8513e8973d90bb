"""Telling `cardcrew pause` what a paused worker has yet to finish."""

import json
from pathlib import Path

from policies.holds import Hold, Reason
from policies.jobs.work import Claiming, Leaving, Publishing
from policies.routing import QUEUE
from runner.project import Project
from runner.store import inbox, outbox, seen, sessions
from runner.store.jobs import Jobs
from runner.store.reading import read_only

_KEY = "draining"


def note(project: Project, jobs: Jobs, attending: bool) -> None:
    """`attending`: some session has the supervisor's attention, if only to be prepared."""
    if not (pauses := [hold for hold in project.holds.all() if hold.reason is Reason.PAUSED]):
        return
    with project.store.transaction() as db:
        names = {row.job for row in sessions.unended(db) if attending}
        unsettled = outbox.busy_lanes(db) | inbox.waiting(db).keys()
        names |= unsettled & {QUEUE} | {
            row.name
            for row, work in jobs.owners()
            if row.name in unsettled or isinstance(work.phase, Claiming | Publishing | Leaving)
        }
        noted = {pause.since.isoformat(): sorted(names) for pause in pauses}
        seen.put(db, _KEY, json.dumps(noted))


def left(database: Path, pause: Hold) -> list[str] | None:
    """The jobs that are still at it. None until the worker has seen this pause."""
    with read_only(database) as db:
        row = db.execute("SELECT value FROM seen WHERE key = ?", [_KEY]).fetchone()
    noted: dict[str, list[str]] = json.loads(row[0]) if row else {}
    return noted.get(pause.since.isoformat())


def launched(database: Path) -> list[str]:
    """The jobs with a session in a container, whether or not a worker attends to it."""
    with read_only(database) as db:
        return [
            job for (job,) in db.execute("SELECT job FROM session WHERE open AND launch NOTNULL")
        ]

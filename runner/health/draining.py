"""Telling `cardcrew pause` what a paused worker has yet to finish."""

import json

from sqlmodel import Session

from policies.holds import Hold, Reason
from policies.jobs.work import Claiming, Leaving, Publishing
from runner.facts import QUEUE
from runner.project import Project
from runner.store import inbox, outbox, seen, sessions
from runner.store.jobs import Jobs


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
        seen.put(db, "draining", json.dumps(noted))


def left(db: Session, pause: Hold) -> list[str] | None:
    """The jobs that are still at it. None until the worker has seen this pause."""
    noted: dict[str, list[str]] = json.loads(seen.get(db, "draining") or "{}")
    return noted.get(pause.since.isoformat())

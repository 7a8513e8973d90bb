"""The jobs. Those awake are held in memory; this worker alone writes them."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, or_, select, update

from policies.chat.state import Conversation
from policies.jobs.alerts import Alerts
from policies.jobs.decision import Decision
from policies.jobs.work import Work
from policies.landing.state import Queue
from policies.routing import QUEUE, adoption_job
from policies.threads import Thread
from runner.store import blockers, inbox, outbox, sessions
from runner.store.database import Store
from runner.store.tables import BlockerRow, HistoryRow, InboxRow, JobRow, Kind, State


def owner(db: Session, pull: str) -> Work | None:
    states = db.exec(select(JobRow).where(JobRow.pull == pull))
    return next((row.state for row in states if isinstance(row.state, Work)), None)


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        with store.transaction() as db:
            rows = db.exec(select(JobRow).where(JobRow.asleep == False))  # noqa: E712
            self.awake = {row.name: row for row in rows}
        self.revision = 0
        """It grows whenever the owners may have changed."""
        self._by_pull: tuple[int, dict[str, Work]] = -1, {}

    def owners(self) -> Iterator[tuple[JobRow, Work]]:
        """The jobs that own a branch."""
        for row in list(self.awake.values()):
            if isinstance(row.state, Work):
                yield row, row.state

    def owner(self, pull: str) -> Work | None:
        """Among those that are awake."""
        if self._by_pull[0] != self.revision:
            works = [work for _, work in self.owners()]
            self._by_pull = self.revision, {w.pull: w for w in reversed(works) if w.pull}
        return self._by_pull[1].get(pull)

    @property
    def queue(self) -> Queue:
        row = self.awake.get(QUEUE)
        return row.state if row and isinstance(row.state, Queue) else Queue()

    @property
    def alerts(self) -> Alerts:
        states = (row.state for row in self.awake.values())
        return next((state for state in states if isinstance(state, Alerts)), Alerts())

    @property
    def conversations(self) -> list[Conversation]:
        return [row.state for row in self.awake.values() if isinstance(row.state, Conversation)]

    def adopt(self, pull: str) -> None:
        name = adoption_job(pull)
        self.ensure(name, Kind.ADOPTION, Work(Thread("pull", pull), name, pull=pull))

    def work(self, name: str) -> Work | None:
        """Awake or asleep."""
        if (row := self.awake.get(name)) is None:
            with self._store.transaction() as db:
                row = db.get(JobRow, name)
        return row.state if row and isinstance(row.state, Work) else None

    def ensure(self, name: str, kind: Kind, state: State) -> None:
        """Have the job awake, starting from `state` if it is new."""
        if name not in self.awake:
            subject = str(state.home) if isinstance(state, Work) else ""
            self._rouse(
                col(JobRow.name) == name, JobRow(name=name, kind=kind, subject=subject, state=state)
            )

    def rouse(self, name: str) -> None:
        """Wake a job, if it exists."""
        if name not in self.awake:
            self._rouse(col(JobRow.name) == name)

    def wake(self, thread: Thread) -> None:
        """Wake the jobs whose card or pull request this is."""
        pull = thread.id if thread.kind == "pull" else ""
        concerned = or_(JobRow.subject == str(thread), JobRow.pull == pull)
        asleep = col(JobRow.asleep).is_not(False)  # With `=`, SQLite would walk all that sleep.
        self._rouse(concerned & asleep)

    def _rouse(self, which: ColumnElement[bool], new: JobRow | None = None) -> None:
        with self._store.transaction() as db:
            rows = db.exec(select(JobRow).where(which)).all() or ([new] if new else [])
            for row in rows:
                row.asleep = False
                db.add(row)
        self.awake |= {row.name: row for row in rows}
        self.revision += len(rows)

    def commit(
        self, name: str, decision: Decision[State], events: Sequence[InboxRow], now: datetime
    ) -> list[BlockerRow]:
        """The decision, and the end of the events behind it: all or nothing."""
        state, before = decision.state, self.awake[name]
        changes: dict[str, Any] = {
            "pull": state.pull if isinstance(state, Work) else None,
            "wake": decision.wake,
            "asleep": decision.asleep and not decision.awaited,
        }
        # The queue's and the chats' states are large, so they are neither read back nor rewritten.
        changes |= {} if state == before.state else {"state": state}
        row = JobRow(**{key: changes.get(key, getattr(before, key)) for key in JobRow.model_fields})
        with self._store.transaction() as db:
            db.exec(update(JobRow).where(col(JobRow.name) == name).values(changes))
            for each in decision.history:
                detail = json.dumps(vars(each))
                db.add(HistoryRow(at=now, job=name, what=type(each).__name__, detail=detail))
            inbox.consume(db, events)
            for job, event in decision.tells:
                inbox.post(db, job, event)
            outbox.add(db, name, decision.writes)
            sessions.declare(db, name, decision.sessions)
            new = blockers.declare(db, name, decision.blockers, now)
        self.revision += row.asleep or isinstance(state, Work)
        self.awake[name] = row
        if row.asleep:
            del self.awake[name]
        return new

"""Taps and replies on their way to the inbox of the worker whose message they concern.

A bot can have only one listener. Whichever worker holds its lock listens for all, and leaves
each act in host.db. The kernel drops the lock with its process, and another worker takes over.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import NoReturn

import structlog
from filelock import FileLock, Timeout
from sqlmodel import Session, col, select

from boards.chat import Chat
from policies.chat.talk import ChatReply, Heard, Tap, chat_job
from policies.errors import ServiceError
from policies.holds import Hold, Reason
from policies.retry import AFTER_OUTAGE, Retry
from runner import clock, troubles
from runner.chat import routes
from runner.project import Project
from runner.store.tables import InboxRow

log = structlog.get_logger()

GLANCE = timedelta(seconds=0.2)
"""How often a worker looks whether another has left it a tap."""
TAKEOVER = timedelta(seconds=1)
SOUND_AFTER = timedelta(minutes=1) + AFTER_OUTAGE


class Exchange:
    def __init__(self, project: Project, chat: Chat, step: Callable[[], bool]) -> None:
        """`step` has the chats' jobs take their events, and tells whether any are left."""
        self._project, self._chat, self._step = project, chat, step
        self._own = routes.address(project)
        self._lock = FileLock(project.folders.host / f"{chat_job(chat.name)}-{chat.bot}.lock")
        self._bell = asyncio.Event()
        self.settled = asyncio.Event()
        """What was tapped while the worker was away is in the inbox, as far as it can be had."""

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._lasting(self._listen))
            group.create_task(self._lasting(self._deliver))

    async def _lasting(self, work: Callable[[], Awaitable[NoReturn]]) -> NoReturn:
        retry: Retry | None = None
        while True:
            try:
                await work()
            except Exception as error:
                if retry and clock.now() - retry.until > SOUND_AFTER:
                    retry = None
                if retry is None or retry.reason != troubles.reason(error):
                    troubles.warn("cannot listen", error, chat=self._chat.name)
                retry = troubles.after_outage(retry, error)
                await clock.sleep(retry.until)

    async def _listen(self) -> NoReturn:
        holds, name, relieved = self._project.holds, self._chat.name, False
        while True:
            try:
                with suppress(Timeout), self._lock.acquire(blocking=False):
                    await self._chat.listen(self._keep, self._caught_up)
            except ServiceError as error:
                self.settled.set()
                reason = self._project.secrets.redact(str(error))
                holds.place(Hold(Reason.CHAT_DOWN, clock.now(), subject=name, detail=reason))
                raise
            if not relieved:  # Another worker listens.
                self._caught_up()
            relieved = True
            await clock.sleep(clock.now() + TAKEOVER)

    def _caught_up(self) -> None:
        self._fetch()
        self._flag(self._own).touch()
        self.settled.set()
        self._project.holds.lift(Reason.CHAT_DOWN, subject=self._chat.name)

    def _keep(self, act: Tap | ChatReply) -> None:
        with self._project.host.transaction() as db:
            owner, heard = routes.resolve(db, self._chat, Heard(act, clock.now()))
            if not owner and act.room != self._chat.room:  # Anyone can write to a bot.
                return
            self._enter(db, self._box(owner or self._own), heard)
        self._flag(owner or self._own).touch()
        self._bell.set()

    async def _deliver(self) -> NoReturn:
        flag, waiting = self._flag(self._own), True
        while True:
            if waiting or flag.exists():
                flag.unlink(missing_ok=True)
                self._fetch()
                waiting = self._step()
            await clock.wait(self._bell, clock.now() + GLANCE)

    def _fetch(self) -> None:
        """They leave host.db only once they are in the inbox, which takes none twice."""
        own = select(InboxRow).where(InboxRow.job == self._box(self._own))
        with self._project.host.transaction() as host:
            for row in host.exec(own.order_by(col(InboxRow.id))).all():
                assert isinstance(row.event, Heard)
                with self._project.store.transaction() as db:
                    self._enter(db, chat_job(self._chat.name), row.event)
                host.delete(row)

    def _box(self, owner: str) -> str:
        return f"{chat_job(self._chat.name)}-{owner}"

    def _flag(self, owner: str) -> Path:
        """It is there while the box may hold something, and far cheaper to look at."""
        return self._project.folders.host / f"{self._box(owner)}.waiting"

    def _enter(self, db: Session, job: str, heard: Heard) -> None:
        source = f"{type(heard.act).__name__} {self._chat.bot} {heard.act.room} {heard.act.id}"
        if not db.exec(
            select(InboxRow.id).where(InboxRow.source == source, InboxRow.job == job)
        ).first():
            # With a digest, the row's trace stays after the event is consumed.
            db.add(InboxRow(job=job, source=source, digest="chat", waiting=True, event=heard))

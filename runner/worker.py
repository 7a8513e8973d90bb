"""The main loop: observe, decide, act."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import structlog

from policies.holds import Reason
from policies.retry import Retry
from policies.threads import Thread
from policies.writes import Land
from runner import clock, troubles
from runner.chat.exchange import Exchange
from runner.driver import Driver
from runner.health import draining
from runner.health.pulse import Pulse
from runner.health.watch import Watch
from runner.observe.observer import Observer
from runner.observe.reader import first_look
from runner.outbox.actions import Actions
from runner.outbox.sender import Sender
from runner.project import Project
from runner.prompts.composing import Composer
from runner.sessions.supervisor import Supervisor
from runner.store.jobs import Jobs

log = structlog.get_logger()

CHAT_WAIT = timedelta(seconds=10)
SWEEP_EVERY = timedelta(minutes=5)


class Worker:
    def __init__(self, project: Project, observer: Observer, jobs: Jobs) -> None:
        self._project, self._observer, self._jobs = project, observer, jobs
        self._nudge = asyncio.Event()
        self._news, self._began = True, clock.now()
        self._driver = Driver(project, observer, jobs)
        actions = Actions(project, observer.world, self._may_land)
        self._sender = Sender(project, actions, self._acted)
        composer = Composer(project, observer.world)
        self._watch = Watch(project, observer.world, lambda: self._supervisor.sweep())
        self._supervisor: Supervisor = Supervisor(
            project, observer.world, composer, self._session_ended, self._watch.disk_was_low
        )
        self._exchanges = [Exchange(project, chat, self._heard) for chat in project.chats]
        # Of a chat that is no longer configured, nothing else would lift it.
        project.holds.lift(Reason.CHAT_DOWN)
        self._pulse = Pulse(project.folders.root, clock.now())

    @classmethod
    async def start(cls, project: Project) -> "Worker":
        """Raises a `ServiceError` for whatever is wrong with the set-up."""
        world = await first_look(project)
        await project.mirror.open()
        jobs = Jobs(project.store)
        observer = Observer(project, world, jobs)
        await observer.start()
        worker = cls(project, observer, jobs)
        await worker._supervisor.check()
        await worker._supervisor.sweep()
        await worker._watch.start()
        log.info("watching", board=project.settings.board.url, bot=world.trust.me)
        return worker

    async def run(self) -> None:
        """Until cancelled. Sessions go on in their containers, for the next worker to pick up."""
        retry: Retry | None = None
        self._began = clock.now()
        beside = [
            *map(asyncio.create_task, (self._keep_house(), *(e.run() for e in self._exchanges)))
        ]
        try:
            while True:
                try:
                    await self._tick()
                    times = self._driver.next_wake, self._observer.next_look, self._pulse.due
                except Exception as error:  # Such as a full disk. Nothing was half done.
                    if troubles.is_outside(error):  # A restart would not make room.
                        self._pulse.beat(clock.now())
                    if retry is None:
                        troubles.warn("cannot go on for now", error)
                    retry, self._news = troubles.after_outage(retry, error), True
                    self._watch.suspect()
                    await clock.sleep(retry.until)
                else:
                    retry = None
                    await clock.wait(self._nudge, min(filter(None, times)))
        finally:
            for task in beside:
                task.cancel()
            await self._sender.aclose()
            await self._supervisor.aclose()
            await asyncio.wait(beside)
            self._watch.close()

    async def _tick(self) -> None:
        await self._watch.check_if_suspect()  # First, since the look may need the room it makes.
        news, self._news = self._news, False
        if await self._observer.look() or news or self._driver.is_due():
            await self._watch.check_if_suspect()
            self._driver.advance()
            self._sender.send_pending()
            self._supervisor.reconcile()
            draining.note(self._project, self._jobs, self._supervisor.busy)
        self._pulse.beat(clock.now())

    async def _keep_house(self) -> None:
        """Beside the loop, which must not wait for a dead resolver."""
        swept = clock.now()
        while True:
            await asyncio.sleep(self._project.settings.health.seconds)
            if await self._watch.check():
                self._news = True
                self._nudge.set()
            if clock.now() - swept > SWEEP_EVERY and not self._supervisor.busy:
                swept = clock.now()
                try:
                    await self._supervisor.sweep()
                except Exception as error:
                    troubles.warn("cannot sweep", error)

    def _heard(self) -> bool:
        unheard = self._driver.hear_chats()
        self._sender.send_pending()
        self._news = True
        self._nudge.set()
        return unheard

    async def _may_land(self, land: Land) -> bool:
        """A denial may have been tapped while the worker was away."""
        with suppress(TimeoutError):
            async with asyncio.timeout((self._began + CHAT_WAIT - clock.now()).total_seconds()):
                for exchange in self._exchanges:
                    await exchange.settled.wait()
        return await self._driver.may_land(land)

    def _session_ended(self, job: str) -> None:
        self._watch.suspect()
        self._acted(job)

    def _acted(self, job: str, threads: Iterable[Thread] = ()) -> None:
        """A write or a session of this job has ended, so what is known of it is out of date."""
        work = self._jobs.work(job)
        self._observer.acted_on([*threads, *(work.threads if work else ())])
        self._news = True
        self._nudge.set()

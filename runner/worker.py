"""The main loop: observe, decide, act."""

import asyncio
from collections.abc import Iterable

import structlog

from policies.retry import Retry
from policies.threads import Thread
from runner import clock
from runner.driver import Driver
from runner.observe.observer import Observer
from runner.observe.reader import first_look
from runner.outbox.actions import Actions
from runner.outbox.sender import Sender
from runner.project import Project
from runner.prompts.composing import Composer
from runner.sessions.supervisor import Supervisor
from runner.store.jobs import Jobs

log = structlog.get_logger()


class Worker:
    def __init__(self, project: Project, observer: Observer, jobs: Jobs) -> None:
        self._observer, self._jobs = observer, jobs
        self._nudge = asyncio.Event()
        self._news = True
        self._driver = Driver(project, observer, jobs)
        actions = Actions(project, observer.world, self._driver.may_land)
        self._sender = Sender(project, actions, self._acted)
        composer = Composer(project, observer.world)
        self._supervisor = Supervisor(project, observer.world, composer, self._acted)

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
        log.info("watching", board=project.settings.board.url, bot=world.trust.me)
        return worker

    async def run(self) -> None:
        """Until cancelled. Sessions go on in their containers, for the next worker to pick up."""
        retry: Retry | None = None
        try:
            while True:
                try:
                    await self._tick()
                    wake, look = self._driver.next_wake, self._observer.next_look
                except Exception as error:  # Such as a full disk. Nothing was half done.
                    if retry is None:
                        log.exception("cannot go on for now")
                    retry, self._news = clock.after_outage(retry, error), True
                    await clock.sleep(retry.until)
                else:
                    retry = None
                    await clock.wait(self._nudge, min(look, wake) if wake else look)
        finally:
            await self._sender.aclose()
            await self._supervisor.aclose()

    async def _tick(self) -> None:
        news, self._news = self._news, False
        if await self._observer.look() or news or self._driver.is_due():
            self._driver.advance()
            self._sender.send_pending()
            self._supervisor.reconcile()

    def _acted(self, job: str, threads: Iterable[Thread] = ()) -> None:
        """A write or a session of this job has ended, so what is known of it is out of date."""
        work = self._jobs.work(job)
        self._observer.acted_on([*threads, *(work.threads if work else ())])
        self._news = True
        self._nudge.set()

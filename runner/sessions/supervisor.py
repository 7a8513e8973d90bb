"""Making the sessions that run match the sessions that are wanted."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import structlog
from sqlalchemy.exc import SQLAlchemyError

from containers.gateway import Gateway
from policies.engines import choose
from policies.errors import Refused
from policies.holds import Hold, Reason, Scope
from policies.retry import Retry
from policies.sessions import Failed, Limited, RunCommand
from runner import clock, troubles
from runner.engines.protocol import Engine
from runner.engines.shell import Shell
from runner.images.keeper import Images
from runner.observe.world import World
from runner.project import Project
from runner.prompts.composing import Composer
from runner.sessions.budgets import Budgets
from runner.sessions.probe import probe
from runner.sessions.session import Outcome, Session
from runner.sessions.watch import Crew
from runner.store import inbox, sessions
from runner.store.tables import SessionRow

T = TypeVar("T")
log = structlog.get_logger()

FORGOTTEN = timedelta(days=3)
REMOVAL_SECONDS = 300


class Supervisor:
    def __init__(
        self,
        project: Project,
        world: World,
        composer: Composer,
        acted: Callable[[str], None],
        disk_was_low: Callable[[datetime], Awaitable[bool]],
    ) -> None:
        self._disk_was_low = disk_was_low
        self._project, self._world, self._acted = project, world, acted
        self._images = Images(project, changed=lambda: acted(""))
        self._crew = Crew(project, composer, Budgets(project), self._images)
        self._attended: dict[str, tuple[Session, asyncio.Task[None]]] = {}
        self._gateway = Gateway()

    @property
    def busy(self) -> bool:
        return bool(self._attended)

    def reconcile(self) -> None:
        with self._project.store.transaction() as db:
            rows = sessions.unended(db)
        self._crew.budgets.review()
        self._images.reconcile(self._world.base)
        for row in rows:
            if row.workspace in self._attended:
                session, _ = self._attended[row.workspace]
                if session.row.id == row.id:
                    session.update(row)
            elif row.launch or not row.wanted or self._admit(row):
                session = Session(self._crew, self._engine(row), self._world.base.name, row)
                self._attended[row.workspace] = session, asyncio.create_task(self._attend(session))

    def _admit(self, row: SessionRow) -> bool:
        """Gives it an engine and a model, if it can start now."""
        project, agent = self._project, self._project.settings.agent
        holds = [hold for hold in project.holds.all() if hold.in_force(clock.now())]
        stopping = (Scope.SESSIONS, Scope.EVERYTHING)
        general = {hold.reason for hold in holds if hold.scope in stopping and not hold.engine}
        if isinstance(row.spec.brief.task, RunCommand):
            row.engine = Shell.name
            return general <= {Reason.DAY_BUDGET}
        if general or not self._crew.composer.is_ready(row.spec):
            return False
        with project.store.transaction() as db:
            last = sessions.last_ended(db, row.workspace)
        previous = last.spec.brief.task if last else None
        if choice := choose(row.spec, agent.offers, agent.wishes, holds, previous):
            row.engine, row.model = choice.engine, choice.model
        return choice is not None

    def _engine(self, row: SessionRow) -> Engine:
        if isinstance(task := row.spec.brief.task, RunCommand):
            return Shell(task.command)
        engines = self._project.engines
        return next((engine for engine in engines if engine.name == row.engine), engines[0])

    async def check(self) -> None:
        """Refused unless at least one engine can run."""
        project, faults = self._project, {}
        self._images.builder.check()
        await project.containers.check()
        for engine in project.engines:
            try:
                await probe(project.containers, engine)
                project.holds.lift(Reason.CANNOT_START, engine=engine.name)
            except Refused as error:
                faults[engine.name] = str(error)
        if len(faults) == len(project.engines):
            raise Refused(faults[project.engines[0].name])
        for name, said in faults.items():
            project.holds.place(Hold(Reason.CANNOT_START, clock.now(), detail=said, engine=name))

    async def sweep(self) -> None:
        """Remove containers whose work was taken out just before a worker died.

        One that still holds work stays. If no session comes back for it, the operator is told.
        """
        project, forgotten = self._project, []
        for name in await project.containers.owned():
            with project.store.transaction() as db:
                last = sessions.last_ended(db, name)
                in_use = any(row.workspace == name for row in sessions.unended(db))
            if last and not last.stranded and not in_use:
                await self._remove(name)
            elif last and not in_use and clock.now() - (last.ended_at or clock.now()) > FORGOTTEN:
                forgotten.append(name)
        if forgotten:
            project.holds.place(
                Hold(Reason.STRANDED, clock.now(), detail=", ".join(sorted(forgotten)))
            )
        else:
            project.holds.lift(Reason.STRANDED)

    async def aclose(self) -> None:
        tasks = [task for _, task in self._attended.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._images.aclose()
        await self._gateway.aclose()

    async def _attend(self, session: Session) -> None:
        row = session.row
        began = row.launch.at if row.launch else clock.now()
        try:
            outcome = await _until_done(partial(self._run, session), "run", row, self._report)
            if isinstance(ending := outcome.event.ending, Failed):
                ending = ending.but(disk_was_low=await self._disk_was_low(began))
                outcome = replace(outcome, event=outcome.event.but(ending=ending))
            await _until_done(partial(self._record, row, outcome), "record", row)
            if not outcome.stranded:
                with suppress(TimeoutError):  # It is then left to a sweep.
                    async with asyncio.timeout(REMOVAL_SECONDS):
                        await _until_done(partial(self._remove, row.workspace), "remove", row)
        finally:
            del self._attended[row.workspace]
        self._acted(row.job)

    async def _run(self, session: Session) -> Outcome:
        folder = self._project.folders.gateway(session.row.workspace)
        async with self._gateway.serving(folder, session.model_route, self._images.hosts):
            return await session.attend()

    def _report(self, retry: Retry) -> None:
        reason = self._project.secrets.redact(retry.reason)
        with suppress(SQLAlchemyError):  # The full disk may be the very trouble.
            self._project.holds.place(Hold(Reason.CANNOT_RUN, clock.now(), detail=reason))

    async def _record(self, row: SessionRow, outcome: Outcome) -> None:
        ending, tokens = outcome.event.ending, outcome.tokens
        if isinstance(ending, Limited):
            self._project.holds.place(ending.hold)
        with self._project.store.transaction() as db:
            row = db.get_one(SessionRow, row.number)
            row.open, row.ending, row.ended_at = False, ending, clock.now()
            row.stranded, row.cost_usd = outcome.stranded, outcome.cost_usd
            row.input_tokens, row.output_tokens = tokens.input, tokens.output
            row.cached_tokens = tokens.cached
            sessions.slim(row)
            inbox.post(db, row.job, outcome.event)
        self._crew.budgets.settle(row)
        cause = {"cause": ending.cause.value} if isinstance(ending, Failed) else {}
        log.info("session ended", session=row.id, ending=type(ending).__name__, **cause)
        self._acted(row.job)

    async def _remove(self, workspace: str) -> None:
        await self._project.containers.remove(workspace)
        shutil.rmtree(self._project.folders.gateway(workspace), ignore_errors=True)


async def _until_done(
    step: Callable[[], Awaitable[T]],
    verb: str,
    row: SessionRow,
    report: Callable[[Retry], None] = lambda retry: None,
) -> T:
    """It is the engine, the forge or the disk that fails here: no fault of the card's."""
    retry: Retry | None = None
    while True:
        try:
            return await step()
        except Exception as error:
            if retry is None:
                troubles.warn(f"cannot {verb}", error, session=row.id)
            retry = troubles.after_outage(retry, error)
            report(retry)
            await clock.sleep(retry.until)

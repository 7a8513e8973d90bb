"""Making the sessions that run match the sessions that are wanted."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import suppress

import structlog
from sqlalchemy.exc import SQLAlchemyError

from containers.container import Container
from containers.gateway import Gateway
from containers.protocol import CommandFailed, ContainerSpec
from policies.errors import Refused, ServiceError
from policies.holds import Hold, Reason, Scope
from policies.retry import Retry
from policies.sessions import Failed, Limited
from runner import clock
from runner.observe.world import World
from runner.project import Project
from runner.prompts.composing import Composer
from runner.sessions.session import Outcome, Session
from runner.store import inbox, sessions
from runner.store.tables import SessionRow

log = structlog.get_logger()

PROBE = "probe"
_NEEDS = """
for program in bash git tar flock setsid; do
  command -v $program || { echo "it has no $program." >&2; exit 1; }
done
"$@"
"""


class Supervisor:
    def __init__(
        self, project: Project, world: World, composer: Composer, acted: Callable[[str], None]
    ) -> None:
        self._project, self._world, self._composer, self._acted = project, world, composer, acted
        self._attended: dict[str, tuple[Session, asyncio.Task[None]]] = {}
        self._gateway = Gateway(project.engine.model_route)

    def reconcile(self) -> None:
        project = self._project
        with project.store.transaction() as db:
            rows = sessions.unended(db)
        held = any(
            h.scope is Scope.SESSIONS and h.in_force(clock.now()) for h in project.holds.all()
        )
        for row in rows:
            if row.workspace in self._attended:
                session, _ = self._attended[row.workspace]
                if session.row.id == row.id:
                    session.update(row)
            elif row.launch or not row.wanted or (not held and self._composer.is_ready(row.spec)):
                session = Session(project, self._composer, self._world.base.name, row)
                self._attended[row.workspace] = session, asyncio.create_task(self._attend(session))

    async def check(self) -> None:
        """Find out now, and not card by card, whether the agent can run in these containers."""
        containers, engine = self._project.containers, self._project.engine
        await containers.check()
        try:
            await containers.ensure(PROBE, ContainerSpec(engine.tools))
            await Container(containers, PROBE).run(_NEEDS, *engine.version_command)
        except CommandFailed as error:
            raise Refused(
                f"The agent cannot run in its container: {error} {containers.advice}"
            ) from error
        finally:
            await containers.remove(PROBE)

    async def sweep(self) -> None:
        """Remove containers whose work was taken out just before a worker died."""
        for name in await self._project.containers.owned():
            with self._project.store.transaction() as db:
                last = sessions.last_ended(db, name)
                in_use = any(row.workspace == name for row in sessions.unended(db))
            if last and not last.stranded and not in_use:
                await self._remove(name)

    async def aclose(self) -> None:
        tasks = [task for _, task in self._attended.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._gateway.aclose()

    async def _attend(self, session: Session) -> None:
        retry: Retry | None = None
        while True:
            try:
                outcome = await self._run(session)
                self._record(session.row, outcome)
                break
            except Exception as error:  # The engine, the forge or the disk: no fault of the card's.
                if retry is None:
                    unexpected = not isinstance(error, ServiceError | OSError)
                    log.warning(
                        "cannot run", session=session.row.id, reason=str(error), exc_info=unexpected
                    )
                retry = clock.after_outage(retry, error)
                self._report(retry)
                await clock.sleep(retry.until)
        try:
            if not outcome.stranded:
                await self._remove(session.row.workspace)
        except (ServiceError, OSError) as error:
            log.warning("a container is left for the next start", reason=str(error))
        finally:
            del self._attended[session.row.workspace]
            self._acted(session.row.job)

    async def _run(self, session: Session) -> Outcome:
        folder = self._project.folders.gateway(session.row.workspace)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)
        async with self._gateway.serving(folder):
            return await session.attend()

    def _report(self, retry: Retry) -> None:
        reason = self._project.secrets.redact(retry.reason)
        with suppress(SQLAlchemyError):  # The full disk may be the very trouble.
            self._project.holds.place(Hold(Reason.CANNOT_RUN, clock.now(), detail=reason))

    def _record(self, row: SessionRow, outcome: Outcome) -> None:
        ending = outcome.event.ending
        if isinstance(ending, Limited):
            self._project.holds.place(ending.hold)
        with self._project.store.transaction() as db:
            row = db.get_one(SessionRow, row.number)
            row.open, row.ending, row.ended_at = False, ending, clock.now()
            row.stranded, row.cost_usd = outcome.stranded, outcome.cost_usd
            inbox.post(db, row.job, outcome.event)
        cause = {"cause": ending.cause.value} if isinstance(ending, Failed) else {}
        log.info("session ended", session=row.id, ending=type(ending).__name__, **cause)
        self._acted(row.job)

    async def _remove(self, workspace: str) -> None:
        await self._project.containers.remove(workspace)
        shutil.rmtree(self._project.folders.gateway(workspace), ignore_errors=True)

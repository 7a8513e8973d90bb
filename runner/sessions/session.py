"""One session, from wherever it stands to its ending. A restart simply does this again."""

import asyncio
import tempfile
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import structlog

from containers.container import Container, State
from containers.protocol import HOME, WORKSPACE, ContainerSpec
from containers.route import GATEWAY_FOLDER
from policies.errors import Refused
from policies.events import SessionEnded
from policies.holds import Hold, Reason
from policies.sessions import Cause, Ending, Failed, Finished, Interrupted, Limited
from runner import clock
from runner.engines.protocol import Progress
from runner.project import Project
from runner.prompts.composing import Composer
from runner.sessions.output import Output
from runner.sessions.workspace import Workspace
from runner.store import sessions
from runner.store.tables import Launch, SessionRow, Start

log = structlog.get_logger()

RULES_FILE = ".cardcrew/rules.md"
EXIT_GRACE = timedelta(seconds=5)
"""How long an agent may live on after its result."""
_MODEL_TROUBLES = (Reason.BAD_KEY, Reason.NO_CREDIT, Reason.THROTTLED, Reason.MODEL_DOWN)


@dataclass(frozen=True)
class Outcome:
    event: SessionEnded
    stranded: Start | None = None
    cost_usd: float = 0


class Session:
    def __init__(self, project: Project, composer: Composer, base: str, row: SessionRow) -> None:
        self.row = row
        self._project, self._composer, self._engine = project, composer, project.engine
        self._container = Container(project.containers, row.workspace)
        self._process = self._container.process(row.id)
        self._workspace = Workspace(project, self._container, base)
        self._changed = asyncio.Event()
        self._launch = row.launch

    def update(self, row: SessionRow) -> None:
        """The job has more news for it, or no longer wants it."""
        self.row = row
        self._changed.set()

    async def attend(self) -> Outcome:
        project, name = self._project, self.row.workspace
        self._workspace.folder.mkdir(parents=True, exist_ok=True)
        with project.store.transaction() as db:
            stranded = sessions.stranded(db, name)
        if stranded and name not in await project.containers.owned():
            stranded = None
        state = State.ABSENT
        if self._launch:
            await self._ensure()
            state = await self._process.state()
        kept = self.row.spec.checkout.kept
        if state is State.ABSENT and not self.row.wanted:
            return Outcome(SessionEnded(self.row.id, Interrupted(), kept), stranded)
        if state is State.ABSENT or self._launch is None:
            try:
                self._launch = await self._start(stranded)
            except Refused as error:
                failure = Failed(Cause.ERROR, str(error))
                return Outcome(SessionEnded(self.row.id, failure, kept), stranded)
        project.holds.lift(Reason.CANNOT_RUN)
        output = Output(self._engine, self._changed)
        ending = await self._watch(self._launch, output, state)
        return await self._collect(self._launch, ending, output.progress)

    async def _ensure(self) -> None:
        gateway = self._project.folders.gateway(self.row.workspace)
        spec = ContainerSpec({**self._engine.tools, GATEWAY_FOLDER: gateway})
        await self._project.containers.ensure(self.row.workspace, spec)

    async def _renew(self) -> None:
        await self._project.containers.remove(self.row.workspace)
        await self._ensure()

    async def _start(self, stranded: Start | None) -> Launch:
        spec, workspace = self.row.spec, self._workspace
        resume = workspace.conversation
        with tempfile.NamedTemporaryFile(dir=workspace.folder) as file:
            pack, start, refs = Path(file.name), stranded, b""
            ready = asyncio.create_task(self._ensure() if stranded else self._renew())
            try:
                if start is None:
                    start, refs = await workspace.pack(spec.checkout, pack)
                prompt = await self._composer.first(spec, resumed=resume is not None)
                rules = await self._composer.rules(start.base)
            finally:
                await ready
            files = {**prompt.files, RULES_FILE: rules.encode()}
            await workspace.furnish(files, spec.checkout.branch, None if stranded else (pack, refs))
        launch = Launch(start, clock.now(), frozenset(message.key for message in spec.brief.news))
        with self._project.store.transaction() as db:
            db.get_one(SessionRow, self.row.number).launch = launch
        self._launch = launch
        command = self._engine.launch(f"{HOME}/{RULES_FILE}", resume)
        first = self._engine.encode(str(uuid.uuid4()), prompt)
        await self._process.spawn(command.argv, command.env, WORKSPACE, first)
        log.info("session started", session=spec.id, task=type(spec.brief.task).__name__)
        return launch

    async def _watch(self, launch: Launch, output: Output, found: State) -> Ending:
        copy = self._workspace.folder / f"{self.row.id}.log"
        containers, name = self._project.containers, self.row.workspace
        following = asyncio.create_task(output.follow(self._process, copy))
        try:
            stopped = await self._steer(launch, output, following)
            if not (stopped or output.progress.ending or following.exception()):
                stopped = await self._unexplained(found)
            starved = not isinstance(output.progress.ending, Finished) and (
                await containers.ran_out_of_memory(name)
            )
            await containers.halt(name)
            await following  # To the very end, which may hold the conversation's id.
        except Refused as error:
            stopped, starved = Failed(Cause.ERROR, str(error)), False
            await containers.halt(name)
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
        ending = output.progress.ending or stopped or Interrupted()
        if (
            output.progress.ending == Interrupted()
            and found is State.ABSENT
            and output.progress.trouble
        ):
            # The gateway was there all along, so it was the provider that broke off.
            return Limited(Hold(Reason.MODEL_DOWN, clock.now()))
        return Failed(Cause.OUT_OF_MEMORY) if starved and isinstance(ending, Failed) else ending

    async def _unexplained(self, found: State) -> Ending:
        """The output ended without a result."""
        if found is State.VANISHED:  # With its container or its host, while nobody watched.
            return Interrupted()
        if await self._process.state() is State.RUNNING:
            return Failed(Cause.ERROR, "The agent's output could no longer be read.")
        return Failed(Cause.ERROR, await self._process.last_words() or "The agent was killed.")

    async def _steer(
        self, launch: Launch, output: Output, following: asyncio.Task[None]
    ) -> Ending | None:
        """Until the process ends, or has to be ended. In that case, says why."""
        agent, progress = self._project.settings.agent, output.progress
        cap = max(launch.at + timedelta(minutes=agent.max_minutes), clock.now() + EXIT_GRACE)
        sent, closed, lifted = set(launch.briefed), False, False
        while not following.done():
            if not self.row.wanted:
                return Interrupted()
            if progress.model_replied and not lifted:
                self._project.holds.lift(*_MODEL_TROUBLES)
                lifted = True
            if progress.ending and not closed:
                await self._process.close_input()
                closed = True
            for message in () if closed else self.row.spec.brief.news:
                if message.key not in sent:
                    id, prompt = self._id(message.key), await self._composer.aside(message)
                    if prompt.files:
                        await self._container.put(prompt.files)
                    await self._process.send(id, self._engine.encode(id, prompt))
                    sent.add(message.key)
            patience = EXIT_GRACE if progress.ending else timedelta(minutes=agent.silent_minutes)
            deadlines: dict[datetime, Ending] = {
                output.last_seen + patience: Failed(Cause.SILENT, f"{agent.silent_minutes:g}"),
                cap: Failed(Cause.TIME_CAP, f"{agent.max_minutes:g}"),
            }
            if clock.now() >= min(deadlines):
                return deadlines[min(deadlines)]
            await clock.wait(self._changed, min(deadlines))
        return None

    async def _collect(self, launch: Launch, ending: Ending, progress: Progress) -> Outcome:
        spec, workspace = self.row.spec, self._workspace
        for hold in progress.holds.values():
            if hold.reason is Reason.WINDOW_SHARE:
                self._project.holds.place(hold)
        await workspace.take_transcript(progress.conversation)
        if progress.forget:
            workspace.forget()
        screenshots = await workspace.take_screenshots()
        kept, stranded = spec.checkout.kept, None
        try:
            kept = await workspace.take_commits(launch.start, spec.checkout.branch)
        except Refused as error:
            stranded = launch.start
            if isinstance(ending, Finished):
                ending = Failed(Cause.UNUSABLE_WORK, str(error))
        live = {m.key for m in spec.brief.news if self._id(m.key) in progress.heard}
        event = SessionEnded(spec.id, ending, kept, launch.briefed | live, screenshots)
        return Outcome(event, stranded, progress.cost_usd)

    def _id(self, key: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self.row.id}/{key}"))

"""One session, from wherever it stands to its ending. A restart simply does this again."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path

import structlog

from containers.container import Container, State
from containers.protocol import WORKSPACE, ContainerSpec
from containers.route import ModelRoute
from policies.errors import Refused
from policies.events import SessionEnded
from policies.holds import Reason
from policies.sessions import Cause, Ending, Failed, Finished, Interrupted, result_model
from policies.spending import Tokens
from runner import clock
from runner.engines.protocol import Command, Engine, Order, Prompt, tools_of
from runner.images.keeper import NotReady
from runner.sessions.preparing import Prepared, Preparer
from runner.sessions.transcript import Transcript
from runner.sessions.watch import FIRST, Crew, Watch
from runner.sessions.workspace import Workspace
from runner.store import sessions
from runner.store.tables import Launch, SessionRow, Start

log = structlog.get_logger()

# Whatever ran in the container before must not configure the engine, or replace its rules.
_CLEAR = 'cd "$HOME" && rm -rf .claude .claude.json .codex .agents .cardcrew/*.tar'
_UNPACK = """
cd "$HOME"; mkdir -p screenshots
for archive in .cardcrew/*.tar; do
  [ ! -e "$archive" ] || { tar -xmf "$archive" || true; rm -f "$archive"; }
done
"""


@dataclass(frozen=True)
class Outcome:
    event: SessionEnded
    stranded: Start | None = None
    cost_usd: float = 0
    tokens: Tokens = field(default_factory=Tokens)


class Session:
    def __init__(self, crew: Crew, engine: Engine, base: str, row: SessionRow) -> None:
        self.row = row
        self._crew, self._project, self._engine = crew, crew.project, engine
        self._container = Container(crew.project.containers, row.workspace)
        self._process = self._container.process(row.id)
        gateway = crew.project.folders.gateway(row.workspace)
        self._needs = ContainerSpec(tools_of(crew.project.engines), gateway)
        self._preparer = Preparer(crew.project, crew.images, self._container, base)
        self._workspace = Workspace(crew.project, self._container, base)
        self._transcript = Transcript(self._workspace.folder, engine)
        self._watch = Watch(crew, engine, row)
        self._running = row.launch is not None
        self.update(row)

    @property
    def model_route(self) -> ModelRoute | None:
        """Shut while the container is being prepared, and while its work is taken out."""
        if (route := self._engine.model_route) is None:
            return None

        def refusal(method: str, path: str, body: bytes) -> str | None:
            return route.refusal(method, path, body) if self._running else "No session is running."

        return replace(route, refusal=refusal, metering=self._watch.meter.call)

    def update(self, row: SessionRow) -> None:
        """The job has more news for it, or no longer wants it."""
        self.row.spec = row.spec
        # Its engine may have been taken out of the settings since it began.
        self.row.wanted = row.wanted and self.row.engine == self._engine.name
        self._watch.nudge()

    async def attend(self) -> Outcome:
        project, row = self._project, self.row
        self._workspace.folder.mkdir(parents=True, exist_ok=True)
        with project.store.transaction() as db:
            stranded = sessions.stranded(db, row.workspace)
        if stranded and row.workspace not in await project.containers.owned():
            stranded = None
        state = State.ABSENT
        if row.launch:
            await project.containers.ensure(row.workspace, self._needs)
            state = await self._process.state()
        if row.launch and state is State.ABSENT:  # Its container was lost, or it never got to run.
            cost, tokens = self._watch.cost_usd, self._watch.progress.tokens
            return Outcome(self._ended(Interrupted()), stranded, cost, tokens)
        if row.launch is None:
            if ending := self._watch.overspent() if row.wanted else Interrupted():
                return Outcome(self._ended(ending), stranded)
            try:
                row.launch = await self._start(stranded)
            except NotReady:
                return Outcome(self._ended(Interrupted()), stranded)
            except Refused as error:
                return Outcome(self._ended(Failed(Cause.ERROR, str(error))), stranded)
        project.holds.lift(Reason.CANNOT_RUN)
        self._running = True
        ending = await self._watch.until_end(row.launch, state)
        self._running = False
        return await self._collect(row.launch, ending, stranded)

    async def _start(self, stranded: Start | None) -> Launch:
        spec = self.row.spec
        composing = asyncio.create_task(self._first_prompt())
        try:
            place = await self._preparer.prepare(self._needs, spec.checkout, stranded)
            start, prompt, rules = place.start, await composing, await self._rules(place)
        finally:
            composing.cancel()
            await asyncio.gather(composing, return_exceptions=True)
        command = self._command(rules)
        files: dict[str, bytes | Path] = {**prompt.files, **rules.files, **command.files}
        if stranded or place.services:
            await self._container.run(_CLEAR)
        await self._container.put(files | self._transcript.files, _UNPACK)
        launch = Launch(start, clock.now(), frozenset(message.key for message in spec.brief.news))
        self._store(launch)
        self._watch.first, first = prompt, command.greeting
        if not self._engine.shakes_hands:
            first += self._engine.encode(self._watch.id(FIRST), prompt, self._watch.progress)
        self._running = True
        await self._process.spawn(
            command.argv, {"LANG": "C.UTF-8", **command.env}, WORKSPACE, first
        )
        on = {"engine": self.row.engine, "model": self.row.model}
        log.info("session started", session=spec.id, task=type(spec.brief.task).__name__, **on)
        return launch

    async def _first_prompt(self) -> Prompt:
        if self._engine.model_route is None:
            return Prompt("")
        resumed = self._transcript.conversation is not None
        return await self._crew.composer.first(self.row.spec, resumed)

    async def _rules(self, place: Prepared) -> Prompt:
        if self._engine.model_route is None:
            return Prompt("")
        return await self._crew.composer.rules(self.row.spec, place)

    def _command(self, rules: Prompt) -> Command:
        row, allowance = self.row, self._crew.budgets.allowance(self.row)
        wanted, resume = result_model(row.spec.brief.task), self._transcript.conversation
        usd = max(allowance.usd, 0.001)  # Other sessions may have spent the rest meanwhile.
        return self._engine.launch(Order(row.model, rules.text, wanted, resume, usd))

    def _store(self, launch: Launch) -> None:
        with self._project.store.transaction() as db:
            stored = db.get_one(SessionRow, self.row.number)
            stored.launch, stored.engine, stored.model = launch, self.row.engine, self.row.model
        self.row.launch = launch

    async def _collect(self, launch: Launch, ending: Ending, stranded: Start | None) -> Outcome:
        spec, workspace, watch = self.row.spec, self._workspace, self._watch
        for hold in watch.progress.holds.values():
            if hold.reason is Reason.WINDOW_SHARE:
                self._project.holds.place(hold.but(engine=self._engine.name))
        live = {m.key for m in spec.brief.news if watch.id(m.key) in watch.progress.heard}
        event = self._ended(ending).but(heard=launch.briefed | live)
        if spec.may_write or watch.progress.forget:
            await self._transcript.take(self._container, watch.progress)
        if spec.may_write:
            event, stranded = event.but(screenshots=await workspace.take_screenshots()), None
            try:
                kept = await workspace.take_commits(launch.start, spec.checkout.branch)
                event = event.but(kept=kept)
            except Refused as error:
                stranded = launch.start
                if isinstance(ending, Finished):
                    event = event.but(ending=Failed(Cause.UNUSABLE_WORK, str(error)))
        return Outcome(event, stranded, watch.cost_usd, watch.progress.tokens)

    def _ended(self, ending: Ending) -> SessionEnded:
        return SessionEnded(self.row.id, ending, self.row.spec.checkout.kept, model=self.row.model)

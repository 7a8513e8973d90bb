"""Staying with a running agent: passing it messages, holding it to its caps, and ending it."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from containers.container import Container, State
from policies.errors import Refused, Unavailable
from policies.holds import Hold, Reason
from policies.sessions import Cause, Ending, Failed, Finished, Interrupted, Limited, result_model
from policies.spending import price_of
from runner import clock
from runner.engines.protocol import Engine, Progress, Prompt
from runner.images.keeper import Images
from runner.project import Project
from runner.prompts.composing import Composer
from runner.sessions.budgets import Budgets
from runner.sessions.meter import Meter
from runner.sessions.output import Output
from runner.sessions.transcript import Transcript
from runner.store.tables import Launch, SessionRow

EXIT_GRACE = timedelta(seconds=5)
"""How long an agent may live on after its result."""
STALL = timedelta(minutes=1)
"""How long it may wait for a provider that asked it to."""
FIRST = "first"
_TROUBLES = (
    Reason.BAD_KEY,
    Reason.NO_CREDIT,
    Reason.THROTTLED,
    Reason.MODEL_DOWN,
    Reason.CANNOT_START,
)


@dataclass(frozen=True)
class Crew:
    """What the sessions of one worker share."""

    project: Project
    composer: Composer
    budgets: Budgets
    images: Images


class Watch:
    def __init__(self, crew: Crew, engine: Engine, row: SessionRow) -> None:
        self._crew, self._project, self._engine, self._row = crew, crew.project, engine, row
        self._container = Container(crew.project.containers, row.workspace)
        self._process = self._container.process(row.id)
        self._folder = crew.project.folders.workspace(row.workspace)
        self._changed = asyncio.Event()
        self._sent: set[str] = set()
        self.progress = Progress(result_model(row.spec.brief.task))
        self.meter = Meter(self.nudge)
        self.first: Prompt | None = None
        """The first prompt, where this worker made it."""

    @property
    def cost_usd(self) -> float:
        """The engine knows nothing of calls that the agent makes from its own shell."""
        price = price_of(self._row.model, self._project.settings.agent.prices)
        return max(self.progress.cost_usd(price), self.meter.tokens.cost(price))

    def id(self, key: str) -> str:
        """A message's id, which is the same for every worker."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self._row.id}/{key}"))

    def nudge(self) -> None:
        self._changed.set()

    async def until_end(self, launch: Launch, found: State) -> Ending:
        """Afterwards nothing runs in the container. `found` is how this worker came upon it."""
        progress = self.progress = Progress(self.progress.result_model)
        output = Output(self._engine, progress, self._changed)
        copy = self._folder / f"{self._row.id}.log"
        following = asyncio.create_task(output.follow(self._process, copy))
        try:
            stopped = await self._steer(launch, output, following)
            if not (stopped or progress.ending or following.exception()):
                stopped = await self._unexplained(found)
            starved = await self._halt()
            await following  # To the very end, which may hold the conversation's id.
        except Refused as error:
            stopped, starved = Failed(Cause.ERROR, str(error)), await self._halt()
        except Unavailable:
            if (starved := await self._starved()) is None:
                raise
            stopped = await self._halt() or starved  # It left no room for our own commands.
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
        ending = self._understood(found) or stopped or Interrupted()
        if isinstance(ending, Limited) and ending.hold.reason is not Reason.DAY_BUDGET:
            return Limited(ending.hold.but(engine=self._engine.name))
        return starved if starved and isinstance(ending, Failed) else ending

    def _understood(self, found: State) -> Ending | None:
        """The ending that the engine reported, in the light of what it could not know."""
        match ending := self.progress.ending:
            case Interrupted() if found is State.ABSENT and self.progress.trouble:
                # The gateway was there all along, so it was the provider that broke off.
                return Limited(Hold(Reason.MODEL_DOWN, clock.now()))
            case Limited(Hold(reason=Reason.USAGE_LIMIT)) if not self.meter.was_turned_away:
                # The agent can write to that output. A limit that is real shows at the next try.
                return Limited(Hold(Reason.THROTTLED, clock.now()))
            case Failed(Cause.COST_CAP):  # It was given the tightest of several limits.
                return self.overspent() or Interrupted()
            case _:
                return ending

    async def _halt(self) -> Failed | None:
        """Tells what the container had run out of, which it knows only until then."""
        starved = None if isinstance(self.progress.ending, Finished) else await self._starved()
        await self._project.containers.halt(self._row.workspace)
        return starved

    async def _starved(self) -> Failed | None:
        containers, name = self._project.containers, self._row.workspace
        if await containers.ran_out_of_memory(name):
            return Failed(Cause.OUT_OF_MEMORY)
        if await containers.ran_out_of_processes(name):
            return Failed(Cause.OUT_OF_PROCESSES)
        return None

    async def _unexplained(self, found: State) -> Ending:
        """The output ended without a result."""
        if found is State.VANISHED:  # With its container or its host, while nobody watched.
            return Interrupted()
        if await self._process.state() is State.RUNNING:
            return Failed(Cause.ERROR, "The agent's output could no longer be read.")
        words, name = await self._process.last_words() or "The agent was killed.", self._engine.name
        # The last engine that is left fails like any session, so that this cannot go on for ever.
        broken = {h.engine for h in self._project.holds.all() if h.reason is Reason.CANNOT_START}
        others = {engine.name for engine in self._project.engines} - broken - {name}
        if others and self._engine.model_route and self.progress.conversation is None:
            detail = self._project.secrets.redact(words)
            return Limited(Hold(Reason.CANNOT_START, clock.now(), detail=detail))
        return Failed(Cause.ERROR, words)

    async def _steer(
        self, launch: Launch, output: Output, following: asyncio.Task[None]
    ) -> Ending | None:
        """Until the process ends, or has to be ended. In that case, says why."""
        agent, progress = self._project.settings.agent, self.progress
        cap = max(launch.at + timedelta(minutes=agent.max_minutes), clock.now() + EXIT_GRACE)
        closed, lifted = False, False
        while not following.done():
            if not self._row.wanted:
                return Interrupted()
            if progress.model_replied and not lifted:
                self._project.holds.lift(*_TROUBLES, engine=self._engine.name)
                lifted = True
            if not progress.ending and (overspent := self.overspent()):
                return overspent
            if progress.ending and self._sent <= progress.heard and not closed:
                await self._process.close_input()
                closed = True
            delivered = bool(progress.ending) or closed or await self._deliver(launch)
            patience = EXIT_GRACE if progress.ending else timedelta(minutes=agent.silent_minutes)
            deadlines: dict[datetime, Ending] = {
                output.last_seen + patience: Failed(Cause.SILENT, f"{agent.silent_minutes:g}"),
                cap: Failed(Cause.TIME_CAP, f"{agent.max_minutes:g}"),
            }
            if progress.stalled:
                deadlines[output.last_seen + STALL] = progress.stalled
            if clock.now() >= min(deadlines):
                return deadlines[min(deadlines)]
            again = () if delivered else (clock.now() + EXIT_GRACE,)
            await clock.wait(self._changed, min((*deadlines, *again)))
        return None

    async def _deliver(self, launch: Launch) -> bool:
        """False if a message has to wait, because the board is away. That is no fault of this."""
        for id, compose in self._unsent(launch):
            try:
                prompt = await compose()
            except Unavailable:
                return False
            if prompt.files:
                await self._container.put(prompt.files)
            await self._process.send(id, self._engine.encode(id, prompt, self.progress))
            self._sent.add(id)
        return True

    def overspent(self) -> Ending | None:
        if self._engine.model_route is None:
            return None
        allowance = self._crew.budgets.allowance(self._row, self.cost_usd)
        return allowance.ending if allowance.usd <= 0 else None

    def _unsent(self, launch: Launch) -> Iterator[tuple[str, Callable[[], Awaitable[Prompt]]]]:
        """The messages that the agent can take now. Sending one a second time does nothing."""
        composer, spec, progress = self._crew.composer, self._row.spec, self.progress
        if self._engine.model_route is None:
            return
        if self._engine.shakes_hands and self.id(FIRST) not in progress.heard:
            if (
                progress.conversation
                and self.id(FIRST) not in self._sent
                and composer.is_ready(spec)
            ):
                yield self.id(FIRST), self._first
            return
        for message in spec.brief.news:
            if message.key not in launch.briefed and self.id(message.key) not in self._sent:
                yield self.id(message.key), partial(composer.aside, message)

    async def _first(self) -> Prompt:
        if self.first:
            return Prompt(self.first.text, self.first.images)  # Its files are there already.
        resumed = Transcript(self._folder, self._engine).conversation is not None
        return await self._crew.composer.first(self._row.spec, resumed)

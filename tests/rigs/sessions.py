"""The real supervisor, engines and containers, without any job: a test asks for sessions itself."""

import asyncio
import itertools
from contextlib import aclosing, asynccontextmanager

import tomlkit

from ops.wiring.project import open_project
from policies.sessions import Brief, Build, Checkout, SessionSpec
from runner.environment import Environment
from runner.loading import load_settings
from runner.observe.reader import first_look
from runner.prompts.composing import Composer
from runner.sessions.supervisor import Supervisor
from runner.store import inbox, sessions
from tests.rigs.agent import use_engine
from tests.rigs.story import PATIENCE
from tests.rigs.values import message


async def _never(since):
    return False


class Sessions:
    def __init__(self, project, world):
        self.project = project
        self.supervisor = Supervisor(
            project, world, Composer(project, world), lambda job: None, _never
        )
        self._numbers = itertools.count(1)

    def spec(self, text="Do it.", task=None, workspace="card-1", **more):
        brief = Brief(task or Build(), (), None, (message(text),))
        id = f"{workspace}.{next(self._numbers)}"
        return SessionSpec(id, workspace, Checkout("ai/1"), brief).but(**more)

    def want(self, *specs):
        with self.project.store.transaction() as db:
            sessions.declare(db, "job", specs)
        self.supervisor.reconcile()

    async def until(self, check):
        async with asyncio.timeout(PATIENCE):
            while not (found := check()):
                await asyncio.sleep(0.05)
        return found

    async def endings(self):
        """The events of the sessions that run now, in the order of their ids."""
        assert self.supervisor.busy, "No session was admitted."
        await self.until(lambda: not self.supervisor.busy)
        with self.project.store.transaction() as db:
            rows = inbox.waiting(db)["job"]
            events = [row.event for row in rows]
            inbox.consume(db, rows)
        return sorted(events, key=lambda event: event.session)

    async def run(self, *how, **more):
        self.want(self.spec(*how, **more))
        (event,) = await self.endings()
        return event

    def row(self, workspace="card-1"):
        with self.project.store.transaction() as db:
            return sessions.last_ended(db, workspace)


@asynccontextmanager
async def supervised(story, engine="claude", **agent):
    use_engine(story, engine, **agent)
    config = story.worker.config
    config.write_text(tomlkit.dumps(story.settings))
    # Every variable is given, so that none is taken from this machine.
    unset = {name: field.default for name, field in Environment.model_fields.items()}
    given = {name: story.worker.env.get(name.upper(), default) for name, default in unset.items()}
    async with open_project(config, load_settings(config), Environment(**given)) as project:
        world = await first_look(project)
        await project.mirror.open()
        rig = Sessions(project, world)
        async with aclosing(rig.supervisor):
            yield rig

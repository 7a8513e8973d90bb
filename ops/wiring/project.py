"""Putting a worker's parts together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from ops.lock import sole_worker
from ops.wiring.chats import chats
from ops.wiring.containers import backend_for
from ops.wiring.engines import engines_for
from ops.wiring.folders import folders_for
from ops.wiring.services import services
from policies.errors import SetupError
from runner.environment import Environment
from runner.git.mirror import Mirror
from runner.project import Project
from runner.prompts.instructions import Instructions
from runner.settings.file import Settings
from runner.store import database
from runner.store.database import Store
from runner.store.holds import Holds


@asynccontextmanager
async def open_project(
    config: Path, settings: Settings, environment: Environment
) -> AsyncIterator[Project]:
    engines, instructions = engines_for(settings, environment), _instructions(config, settings)
    folders = folders_for(settings, environment)
    host_database = environment.state_dir / "host.db"
    async with AsyncExitStack() as stack:
        try:
            folders.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(sole_worker(folders.root, config))
        except OSError as error:
            raise SetupError(
                f"Cannot write to {folders.root}: {error.strerror}. Set CARDCREW_STATE_DIR."
            ) from None
        database.prepare(folders.database, host_database)
        store = stack.enter_context(closing(Store(folders.database)))
        host = stack.enter_context(closing(Store(host_database)))
        board, forge = await stack.enter_async_context(services(settings, environment))
        yield Project(
            settings=settings,
            instructions=instructions,
            secrets=environment.secrets,
            folders=folders,
            store=store,
            host=host,
            holds=Holds(store, host, engines, folders.root.name),
            board=board,
            forge=forge,
            mirror=Mirror(folders.mirror, await forge.remote()),
            containers=backend_for(config, settings, environment, folders),
            engines=engines,
            chats=await stack.enter_async_context(chats(settings, environment)),
        )


def _instructions(config: Path, settings: Settings) -> Instructions:
    path = settings.agent.instructions
    return Instructions(config.parent / path.expanduser() if path else None)

"""Putting a worker's parts together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from ops.lock import sole_worker
from ops.wiring.containers import backend_for
from ops.wiring.engines import engine_for
from ops.wiring.services import project_id, services
from policies.errors import SetupError
from runner.environment import Environment
from runner.git.mirror import Mirror
from runner.loading import read_text
from runner.project import Folders, Project
from runner.settings.file import Settings
from runner.store import database
from runner.store.database import Store
from runner.store.holds import Holds


def folders_for(settings: Settings, environment: Environment) -> Folders:
    return Folders(environment.state_dir / "projects" / project_id(settings))


@asynccontextmanager
async def open_project(
    config: Path, settings: Settings, environment: Environment
) -> AsyncIterator[Project]:
    engine, instructions = engine_for(settings, environment), _instructions(config, settings)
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
            holds=Holds(store, host, engine.account),
            board=board,
            forge=forge,
            mirror=Mirror(folders.mirror, await forge.remote()),
            containers=backend_for(config, settings, environment, folders),
            engine=engine,
        )


def _instructions(config: Path, settings: Settings) -> str:
    if settings.agent.instructions is None:
        return ""
    path = config.parent / settings.agent.instructions.expanduser()
    return read_text(path, "Check agent.instructions.")

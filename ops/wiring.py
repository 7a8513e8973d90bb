"""The one place that knows which services, containers and engine a project uses."""

import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from hashlib import sha256
from pathlib import Path

from boards.gitea.address import Address, parse
from boards.gitea.connect import connect
from containers.protocol import Backend
from ops.lock import sole_worker
from policies.errors import SetupError
from runner.engines.claude import Claude, find_binary
from runner.engines.protocol import Engine
from runner.environment import Environment
from runner.git.mirror import Mirror
from runner.loading import read_text
from runner.project import Folders, Project
from runner.settings import Settings
from runner.store import database
from runner.store.database import Store
from runner.store.holds import Holds


@asynccontextmanager
async def project(
    config: Path, settings: Settings, environment: Environment
) -> AsyncIterator[Project]:
    try:
        address = parse(settings.board.url, settings.repo.url)
    except ValueError as error:
        raise SetupError(f"{config}: {error}") from None
    engine, instructions = _engine(settings, environment), _instructions(config, settings)
    folders = Folders(environment.state_dir / "projects" / project_id(address))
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
        token, password = environment.gitea_token, environment.gitea_password
        board, forge = await stack.enter_async_context(
            connect(
                address,
                token.get_secret_value(),
                password.get_secret_value() if password else None,
                settings.board.columns.names,
                settings.repo.base,
            )
        )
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
            containers=_containers(config, settings, environment, folders),
            engine=engine,
        )


def project_id(address: Address) -> str:
    """By repository, so that one base branch never has two queues."""
    url = address.repo_url.lower().partition("://")[2]
    name = re.sub(r"[^a-z0-9]+", "-", address.repo.lower())[:40].strip("-")
    return f"{name}-{sha256(url.encode()).hexdigest()[:8]}"


def _instructions(config: Path, settings: Settings) -> str:
    if settings.agent.instructions is None:
        return ""
    path = config.parent / settings.agent.instructions.expanduser()
    return read_text(path, "Check agent.instructions.")


def _engine(settings: Settings, environment: Environment) -> Engine:
    key = environment.anthropic_api_key or environment.claude_code_oauth_token
    if key is None:
        raise SetupError("The agent has no model key. Set ANTHROPIC_API_KEY.")
    return Claude(
        find_binary(),
        environment.anthropic_base_url,
        key.get_secret_value(),
        subscription=environment.anthropic_api_key is None,
        model=settings.agent.model,
        max_cost_usd=settings.agent.max_cost_usd,
        window_share=settings.agent.window_share,
    )


def _containers(
    config: Path, settings: Settings, environment: Environment, folders: Folders
) -> Backend:
    wanted = settings.container
    match wanted.backend:
        case "docker":
            from containers.docker import Docker

            host = environment.docker_host
            return Docker(folders.root.name, host, wanted.image, wanted.cpus, wanted.memory)
        case "bubblewrap":
            from containers.bubblewrap import Bubblewrap

            return Bubblewrap(folders.sandboxes, (config.parent.resolve(), environment.state_dir))

"""The course of `cardcrew doctor`."""

import os
from collections.abc import AsyncIterator
from pathlib import Path

from ops.doctor import agents, services
from ops.doctor.examining import examine
from ops.doctor.trying import trying
from ops.wiring.folders import folders_for
from policies.errors import SetupError
from policies.health.findings import Finding, ok, problem, warning
from runner.environment import Environment
from runner.loading import env_file, load_environment
from runner.prompts.instructions import Instructions
from runner.settings.file import Settings
from runner.store import database


def doctor(config: Path, as_json: bool) -> int:
    return examine(config, _findings, as_json)


async def _findings(
    config: Path, settings: Settings, environment: Environment
) -> AsyncIterator[Finding]:
    for name, findings in (
        ("secrets", _secrets(config, settings)),
        ("instructions", _instructions(config, settings)),
        ("state folder", _state_folder(settings, environment)),
        ("credentials", services.findings(settings, environment)),
        ("agents", agents.findings(config, settings, environment)),
        ("alerts", _alerts(environment)),
    ):
        async for finding in trying(name, findings):
            yield finding


async def _secrets(config: Path, settings: Settings) -> AsyncIterator[Finding]:
    file = env_file(config)
    if file.exists() and file.stat().st_mode & 0o004:
        yield warning("secrets", f"Every user of this host can read {file}. Run chmod 600 on it.")
    if named := load_environment(config, settings.container.secrets).setup_secrets:
        yield ok("setup secrets", f"Set: {', '.join(named)}.")


async def _instructions(config: Path, settings: Settings) -> AsyncIterator[Finding]:
    if path := settings.agent.instructions:
        Instructions(config.parent / path.expanduser())
        yield ok("instructions", f"{path} can be read.")


async def _state_folder(settings: Settings, environment: Environment) -> AsyncIterator[Finding]:
    folders = folders_for(settings, environment)
    root = folders.root
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot make {root}: {error.strerror}. Set CARDCREW_STATE_DIR.") from None
    if os.access(root, os.W_OK):
        yield ok("state folder", f"It is {root}.")
    else:
        yield problem("state folder", f"This user cannot write to {root}. Run as its owner.")
    for file in (folders.database, folders.host / "host.db"):
        database.checked_format(file)


async def _alerts(environment: Environment) -> AsyncIterator[Finding]:
    """Nothing is sent, since it could wake someone."""
    if environment.apprise_urls is None:
        yield warning("alerts", "They reach nobody while the forge is down. Set APPRISE_URLS.")
        return
    from apprise import Apprise

    channels = Apprise()
    if channels.add(environment.apprise_urls.get_secret_value()):
        names = ", ".join(str(channel.service_name) for channel in channels)
        yield ok("alerts", f"They also go out through apprise: {names}.")
    else:
        yield problem("alerts", "apprise does not know an address in APPRISE_URLS. Mend it.")

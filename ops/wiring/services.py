"""The board and the forge that the settings name."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256

from boards.gitea.address import Address, parse
from boards.gitea.connect import connect
from boards.protocols import Board, Forge
from policies.errors import SetupError
from runner.environment import Environment
from runner.settings.file import Settings


def project_id(settings: Settings) -> str:
    """By repository, so that one base branch never has two queues. It asks no service."""
    address = _address(settings)
    url = address.repo_url.lower().partition("://")[2]
    name = re.sub(r"[^a-z0-9]+", "-", address.repo.lower())[:40].strip("-")
    return f"{name}-{sha256(url.encode()).hexdigest()[:8]}"


@asynccontextmanager
async def services(
    settings: Settings, environment: Environment
) -> AsyncIterator[tuple[Board, Forge]]:
    token, password = environment.gitea_token, environment.gitea_password
    async with connect(
        _address(settings),
        token.get_secret_value(),
        password.get_secret_value() if password else None,
        settings.board.columns.names,
        settings.repo.base,
    ) as both:
        yield both


def _address(settings: Settings) -> Address:
    try:
        return parse(settings.board.url, settings.repo.url)
    except ValueError as error:
        raise SetupError(str(error)) from None

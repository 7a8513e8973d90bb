"""The board and the forge that the settings name, told from their addresses."""

import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from hashlib import sha256
from urllib.parse import urlsplit

from pydantic import SecretStr

from boards.gitea import address as gitea
from boards.jira import address as jira
from boards.pairing import pair
from boards.protocols import Board, Forge
from policies.errors import SetupError
from runner.environment import Environment
from runner.settings.file import Settings

BoardAddress = gitea.Address | jira.Address
RepoAddress = gitea.Address


def addresses(settings: Settings) -> tuple[BoardAddress, RepoAddress]:
    """The same one twice if one service holds both. It asks no service."""
    board_url, repo_url = settings.board.url, settings.repo.url
    try:
        hosted = _hosted_repo(repo_url) if repo_url else None
        if board := jira.parse(board_url):
            if repo_url is None:
                raise ValueError("A Jira board has no repository of its own. Set repo.url.")
            return board, hosted or gitea.parse_repo(repo_url)
        if settings.board.filter:
            raise ValueError("board.filter is for Jira, and this board is not there. Remove it.")
        own = gitea.parse(board_url, None if hosted else repo_url)
        return own, hosted or own
    except ValueError as error:
        raise SetupError(str(error)) from None


def project_id(settings: Settings) -> str:
    """By repository, so that one base branch never has two queues. It asks no service."""
    _, address = addresses(settings)
    url = address.repo_url.lower().partition("://")[2]
    name = re.sub(r"[^a-z0-9]+", "-", address.repo.lower())[:40].strip("-")
    return f"{name}-{sha256(url.encode()).hexdigest()[:8]}"


@asynccontextmanager
async def services(
    settings: Settings, environment: Environment
) -> AsyncIterator[tuple[Board, Forge]]:
    on_board, on_forge = addresses(settings)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        match on_forge:
            case gitea.Address():
                board, forge = await enter(_gitea(on_forge, settings, environment))
        match on_board:
            case _ if on_board is on_forge:
                yield board, forge
            case gitea.Address():
                board, _ = await enter(_gitea(on_board, settings, environment))
                yield pair(board, "gitea", forge)
            case jira.Address():
                yield pair(await enter(_jira(on_board, settings, environment)), "jira", forge)


def required(secret: SecretStr | None, name: str) -> str:
    if secret is None:
        raise SetupError(
            f"{name} is not set. Set it in the environment, or in .env beside the settings."
        )
    return secret.get_secret_value()


def _hosted_repo(url: str) -> RepoAddress | None:
    if urlsplit(url).hostname == "bitbucket.org":
        raise ValueError("repo.url is on Bitbucket, which has no adapter yet.")
    return None


def _gitea(
    address: gitea.Address, settings: Settings, environment: Environment
) -> AbstractAsyncContextManager[tuple[Board, Forge]]:
    from boards.gitea.connect import connect

    password = environment.gitea_password
    return connect(
        address,
        required(environment.gitea_token, "GITEA_TOKEN"),
        password.get_secret_value() if password else None,
        settings.board.columns.names,
        settings.repo.base,
    )


def _jira(
    address: jira.Address, settings: Settings, environment: Environment
) -> AbstractAsyncContextManager[Board]:
    raise SetupError("board.url is on Jira, which has no adapter yet.")

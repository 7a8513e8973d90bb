"""The board and the forge that the settings name, told from their addresses."""

import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from hashlib import sha256
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import SecretStr

from boards.bitbucket import address as bitbucket
from boards.gitea import address as gitea
from boards.jira import address as jira
from boards.pairing import pair
from boards.protocols import Board, Forge
from policies.errors import SetupError
from runner.environment import Environment
from runner.settings.file import Settings

if TYPE_CHECKING:
    from boards.bitbucket.forge import BitbucketForge
    from boards.jira.board import JiraBoard

JIRA_POLL = 5
"""Seconds between polls unless `poll.seconds` is set: each is a search on a shared server."""

BoardAddress = gitea.Address | jira.Address
RepoAddress = gitea.Address | bitbucket.Address


def addresses(settings: Settings) -> tuple[BoardAddress, RepoAddress]:
    """The same one twice if one service holds both. It asks no service."""
    board_url, repo_url = settings.board.url, settings.repo.url
    try:
        hosted = bitbucket.parse(repo_url) if repo_url else None
        if board := jira.parse(board_url):
            if repo_url is None:
                raise ValueError("A Jira board has no repository of its own. Set repo.url.")
            return board, hosted or gitea.parse_repo(repo_url)
        if settings.board.filter:
            raise ValueError("board.filter is for Jira, and this board is not there. Remove it.")
        if hosted and "/-/projects/" in board_url:
            raise ValueError("With the code elsewhere, board.url must be a repository's own board.")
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
            case bitbucket.Address():
                forge = await enter(bitbucket_forge(on_forge, settings, environment))
        match on_board:
            case _ if on_board is on_forge:
                yield board, forge
            case gitea.Address():
                board, _ = await enter(_gitea(on_board, settings, environment))
                yield pair(board, "gitea", forge)
            case jira.Address():
                yield pair(
                    await enter(jira_board(on_board, settings, environment)), jira.REALM, forge
                )


def required(secret: SecretStr | str | None, name: str) -> str:
    if not secret:
        raise SetupError(
            f"{name} is not set. Set it in the environment, or in .env beside the settings."
        )
    return secret if isinstance(secret, str) else secret.get_secret_value()


def optional(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def _gitea(
    address: gitea.Address, settings: Settings, environment: Environment
) -> AbstractAsyncContextManager[tuple[Board, Forge]]:
    from boards.gitea.connect import connect

    return connect(
        address,
        required(environment.gitea_token, "GITEA_TOKEN"),
        optional(environment.gitea_password),
        settings.board.columns.names,
        settings.repo.base,
        optional(environment.gitea_totp_secret),
    )


def jira_board(
    address: jira.Address, settings: Settings, environment: Environment
) -> AbstractAsyncContextManager["JiraBoard"]:
    from boards.budget import Budget
    from boards.jira.api import Account
    from boards.jira.connect import connect
    from boards.jira.layout import Options

    if address.cloud and not find_spec("marklas"):
        raise SetupError("Jira Cloud needs an extra. Install cardcrew[jira].")
    token, board = required(environment.jira_token, "JIRA_TOKEN"), settings.board
    email = required(environment.jira_email, "JIRA_EMAIL") if address.cloud else None
    owner = f"{address.site} {email or token}"
    return connect(
        address,
        Account(token, email, environment.jira_gateway_url),
        Budget(environment.state_dir / "budgets", "Jira", owner, project_id(settings)),
        Options(
            addresses(settings)[1].repo,
            board.columns.names,
            board.filter,
            board.blocking_link,
            board.via,
            settings.poll.seconds if "seconds" in settings.poll.model_fields_set else JIRA_POLL,
        ),
    )


def bitbucket_forge(
    address: bitbucket.Address, settings: Settings, environment: Environment
) -> AbstractAsyncContextManager["BitbucketForge"]:
    from boards.bitbucket.connect import connect

    return connect(
        address,
        required(environment.bitbucket_email, "BITBUCKET_EMAIL"),
        required(environment.bitbucket_token, "BITBUCKET_TOKEN"),
        environment.state_dir / "budgets",
        settings.repo.base,
        settings.poll.requests_per_hour,
        rules_stated=settings.merge.approvals is not None,
    )

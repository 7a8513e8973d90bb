"""Each service's part in `init` and `doctor`."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from boards.bitbucket import address as bitbucket
from boards.bitbucket import guide as bitbucket_guide
from boards.gitea import address as gitea
from boards.gitea import guide as gitea_guide
from boards.guide import Account, Guide
from boards.jira import address as jira
from boards.jira import guide as jira_guide
from ops.wiring.services import (
    BoardAddress,
    RepoAddress,
    addresses,
    bitbucket_forge,
    jira_board,
    optional,
    required,
)
from policies.errors import SetupError
from runner.environment import Environment
from runner.settings.file import Settings

_TAB = re.compile(
    r"(//.+?/[^/]+/[^/]+)/(projects|settings|actions|commits?|branches|releases|tags|wiki|activity)"
    r"([/?#].*)?$"
)
"""A repository's pages, beside those that `repo.url` may name."""


@dataclass(frozen=True)
class Location:
    """What an address from the browser says about a project."""

    board_url: str
    repo_url: str | None
    seek_board: bool = False
    """It names only a repository, and `board_url` stands in until the guide has found one."""
    hosted: bool = False
    """The board is on a service where it is often someone else's."""


def locate(url: str, repo_url: str | None) -> Location:
    """It asks no service."""
    try:
        if jira.parse(url):
            return Location(url, repo_url, hosted=True)
        if bitbucket.parse(url):
            raise ValueError("Bitbucket has no boards. Give a board's address, and add --repo URL.")
    except ValueError as error:
        raise SetupError(str(error)) from None
    with suppress(ValueError):
        if gitea.parse(url, None).board_owner:
            return Location(url, repo_url)
    if re.search(r"/-/projects/\d", url):
        return Location(url, repo_url)
    if "/-/" in url:
        raise SetupError("Open one of the organisation's boards, and copy that address.")
    try:
        repo = gitea.parse_repo(_TAB.sub(r"\1", url))
    except ValueError:
        raise SetupError(
            f"{url} is no board and no repository. Open one, and copy its address."
        ) from None
    return Location(f"{repo.repo_url}/labels", repo_url, seek_board=True)


def accounts(settings: Settings) -> Iterator[Account]:
    for address in dict.fromkeys(addresses(settings)):
        match address:
            case gitea.Address():
                yield gitea_guide.account(address)
            case jira.Address():
                yield jira_guide.account(address)
            case bitbucket.Address():
                yield bitbucket_guide.account(address)


@asynccontextmanager
async def guides(
    settings: Settings, environment: Environment, seek_board: bool = False
) -> AsyncIterator[list[Guide]]:
    """One for each service, the forge's last."""
    on_board, on_forge = addresses(settings)
    async with AsyncExitStack() as stack:
        yield [
            await stack.enter_async_context(
                _guide(address, settings, environment, address is on_forge, seek_board)
            )
            for address in dict.fromkeys((on_board, on_forge))
        ]


def _guide(
    address: BoardAddress | RepoAddress,
    settings: Settings,
    environment: Environment,
    is_forge: bool,
    seek_board: bool,
) -> AbstractAsyncContextManager[Guide]:
    people = settings.people
    match address:
        case gitea.Address():
            return gitea_guide.open_guide(
                address,
                required(environment.gitea_token, "GITEA_TOKEN"),
                optional(environment.gitea_password),
                optional(environment.gitea_totp_secret),
                settings.board.columns.names,
                is_forge,
                seek_board,
            )
        case bitbucket.Address():
            listed = people.maintainers | people.members | people.bots
            own = [name for name in listed if not name.startswith(("jira:", "gitea:"))]
            return bitbucket_guide.open_guide(bitbucket_forge(address, settings, environment), own)
        case jira.Address():
            return jira_guide.open_guide(
                jira_board(address, settings, environment),
                people.maintainers | people.members if people.listed_only else None,
                logs_time=settings.time.factor is not None,
            )

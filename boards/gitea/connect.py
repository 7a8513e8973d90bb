"""Putting the Gitea adapters together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

from boards.gitea.address import Address
from boards.gitea.api import Api
from boards.gitea.board import GiteaBoard
from boards.gitea.forge import GiteaForge
from boards.gitea.threads import GiteaThreads
from boards.gitea.web import Web
from boards.protocols import Board, Forge
from policies.cards import Column


@asynccontextmanager
async def connect(
    address: Address,
    token: str,
    password: str | None,
    columns: Mapping[Column, str],
    base: str | None = None,
    totp_secret: str | None = None,
) -> AsyncIterator[tuple[Board, Forge]]:
    async with (
        aclosing(Api(address, token)) as api,
        aclosing(Web(api, password, totp_secret)) as web,
    ):
        threads = GiteaThreads(api)
        yield GiteaBoard(api, web, threads, columns), GiteaForge(api, web, threads, token, base)

"""Putting the Bitbucket adapter together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from boards.bitbucket.address import Address
from boards.bitbucket.api import Api
from boards.bitbucket.forge import BitbucketForge
from boards.budget import Budget

REQUESTS_PER_HOUR = 900
"""Bitbucket allows an account 1,000."""


@asynccontextmanager
async def connect(
    address: Address,
    email: str,
    token: str,
    budgets: Path,
    base: str | None = None,
    per_hour: int | None = None,
    rules_stated: bool = False,
) -> AsyncIterator[BitbucketForge]:
    budget = Budget(budgets, Api.service, email, address.repo, per_hour or REQUESTS_PER_HOUR)
    async with aclosing(Api(address, email, token, budget)) as api:
        yield BitbucketForge(api, email, token, base, rules_stated)

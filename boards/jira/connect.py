"""Putting the Jira adapter together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from boards.budget import Budget
from boards.jira.address import Address
from boards.jira.api import Account, Api
from boards.jira.board import JiraBoard
from boards.jira.issues import Issues
from boards.jira.layout import Options
from boards.jira.threads import JiraThreads


@asynccontextmanager
async def connect(
    address: Address, account: Account, budget: Budget, options: Options
) -> AsyncIterator[JiraBoard]:
    async with aclosing(Api(address, account, budget)) as api:
        issues = Issues(api, options)
        yield JiraBoard(api, issues, JiraThreads(api, issues, budget, options), options)

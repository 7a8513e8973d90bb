"""The Jira board as the wiring builds it, before it is paired with a forge."""

from contextlib import asynccontextmanager

from boards.budget import Budget
from boards.jira.address import parse
from boards.jira.api import Account
from boards.jira.connect import connect
from boards.jira.layout import Options
from runner.settings.board import Columns


@asynccontextmanager
async def board_on(jira, folder, repo="acme/shop", **options):
    env = jira.env
    account = Account(env["JIRA_TOKEN"], env.get("JIRA_EMAIL"), env["JIRA_GATEWAY_URL"])
    budget, options = (
        Budget(folder, "Jira", "crew", repo),
        Options(repo, Columns().names, **options),
    )
    async with connect(parse(jira.board_url), account, budget, options) as board:
        yield board

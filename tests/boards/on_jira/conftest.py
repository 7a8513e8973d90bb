from contextlib import AsyncExitStack

import pytest

from tests.rigs.jira.adapter import board_on
from tests.rigs.jira.server import Jira


@pytest.fixture(params=["cloud", "dc"])
def jira(request):
    with Jira(request.param) as jira:
        yield jira


@pytest.fixture
async def start(jira, tmp_path):
    """Each call is another worker, or the same one after a restart."""
    async with AsyncExitStack() as stack:
        yield lambda **how: stack.enter_async_context(board_on(jira, tmp_path, **how))


@pytest.fixture
async def board(start):
    return await start()


@pytest.fixture
def threads(board):
    return board.threads

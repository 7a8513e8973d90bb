"""Gitea's adapters on a real Gitea. The REST board runs against a stand-in for its routes."""

import anyio
import pytest

from boards.gitea.address import parse
from boards.gitea.connect import connect
from policies.pulls import CheckState
from policies.threads import Thread
from runner.settings.board import Columns
from tests.rigs.contracts import BoardContract, ForgeContract, ThreadsContract
from tests.rigs.rest_board import RestBoard

pytestmark = pytest.mark.anyio

REPORTS = {
    CheckState.PASSED: {"state": "success"},
    CheckState.PENDING: {"state": "pending"},
    CheckState.FAILED: {"state": "error"},
    CheckState.CANCELLED: {"state": "failure", "description": "Has been cancelled"},
}


class People:
    login, no_card = "ann", "999"

    def __init__(self, story):
        self._story, self._ann = story, story.ann

    def thread(self):
        return Thread("card", self.card("A card", None))

    def comment(self, thread, text):
        self._ann.comment(int(thread.id), text)

    def mention(self, thread):
        self.comment(thread, "@crew hello")

    def copy(self, thread):
        self.comment(thread, self._ann.comments(int(thread.id))[-1])

    def card(self, title, column):
        return str(self._ann.add_card(title, "", column))

    def drag(self, key, column, position=None):
        self._ann.drag(int(key), column, position)

    def depend(self, key, on):
        self._story.depend(key, int(on))

    def upload(self, key, name, content):
        path = f"/repos/{self._ann.repo}/issues/{key}/assets"
        self._ann.person.upload("POST", path, files={"attachment": (name, content)})

    def commit(self, branch, files):
        if branch not in self._story.branches():
            self._ann.call("POST", "/branches", new_branch_name=branch)
        return self._ann.commit(branch, files)

    def report(self, commit, name, state):
        self._story.report(commit, name=name, **REPORTS[state])

    def review(self, pull, approves):
        self._ann.review(int(pull), "APPROVED" if approves else "REQUEST_CHANGES", "Seen")


async def adapters(story):
    address, bot = parse(story.settings["board"]["url"], None), story.bot.person
    async with connect(address, bot.token, bot.password, Columns().names) as pair:
        yield pair


@pytest.fixture
def people(story):
    return People(story)


@pytest.fixture(params=["web routes", "REST"])
async def board(request, story):
    if request.param == "REST":
        story.use_proxy().meddle = RestBoard(story.bot)
    async for board, _ in adapters(story):
        yield board


@pytest.fixture
async def forge(story):
    async for _, forge in adapters(story):
        yield forge


@pytest.fixture
def threads(forge):
    return forge.threads


class TestThreads(ThreadsContract):
    async def test_feed_names_every_change_and_then_falls_silent(self, story, threads):
        cursor = (await threads.changes(None)).cursor
        numbers = {str(story.ann.call("POST", "/issues", title="x")["number"]) for _ in range(55)}
        named = []
        with anyio.fail_after(60):
            while not named or '"recent":{}' not in cursor:
                changes = await threads.changes(cursor)
                cursor, named = changes.cursor, named + [thread.id for thread in changes.threads]
                await anyio.sleep(0.2)

        assert set(named) == numbers
        assert (await threads.changes(cursor)).threads == ()


class TestBoard(BoardContract):
    async def test_created_card_is_on_the_board_and_pinned_where_the_bot_may(self, story, board):
        story.ann.invite(story.bot.person, "admin")

        made = await board.create("Start here", "Text")

        assert story.ann.column_of(int(made.ref)) == "Backlog"
        assert story.ann.call("GET", f"/issues/{made.ref}")["pin_order"] == 1


class TestForge(ForgeContract):
    async def test_warning_is_no_success(self, story, forge):
        story.report(story.ann.tip(), "warning")

        assert [check.state for check in await forge.checks(story.ann.tip())] == [
            CheckState.SKIPPED
        ]

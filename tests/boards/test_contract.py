"""Gitea's adapters on a real Gitea. Gitea 28 and Forgejo are that Gitea behind a proxy."""

import anyio
import pytest

from boards.gitea.address import parse
from boards.gitea.connect import connect
from boards.gitea.projects import UNKNOWN_MOVER
from ops.demo.people import COLUMNS
from policies.cards import Column
from policies.errors import Missing, Unavailable
from policies.pulls import URGENT, CheckState
from policies.threads import Thread
from policies.trust import Trust
from policies.writes import Move
from runner.settings.board import Columns
from tests.rigs.contracts import BoardContract, ForgeContract, ThreadsContract, stamp
from tests.rigs.forgejo import as_forgejo
from tests.rigs.proxy import reply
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


class Labellers(People):
    def __init__(self, story):
        super().__init__(story)
        story.settings["board"]["url"] = f"{story.ann.person.url}/{story.ann.repo}/labels"
        for name in COLUMNS:
            self._ann.call(
                "POST", "/labels", name=f"column/{name}", color="#ffffff", exclusive=True
            )

    def card(self, title, column):
        key = str(self._ann.call("POST", "/issues", title=title)["number"])
        self.drag(key, column)
        return key

    def drag(self, key, column, position=None):
        labels = [f"column/{column}"]
        if position == 0:
            labels.append(self._ann.call("POST", "/labels", name=URGENT, color="#ffffff")["name"])
        self._ann.call("POST", f"/issues/{key}/labels", labels=labels)


async def adapters(story, password=True):
    address, bot = parse(story.settings["board"]["url"], None), story.bot.person
    async with connect(
        address, bot.token, bot.password if password else None, Columns().names
    ) as pair:
        yield pair


@pytest.fixture
def people(story):
    return People(story)


@pytest.fixture
async def board(story):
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


class OtherProject:
    """What does not touch the columns is the same code as in TestBoard."""

    test_logged_time_is_found = test_attached_file_is_found = None
    test_download_past_the_limit_is_refused = None
    test_dependency_points_at_the_blocker_until_that_is_closed = None


class TestRestBoard(OtherProject, TestBoard):
    @pytest.fixture
    async def board(self, story):
        story.use_proxy().meddle = RestBoard(story.bot)
        async for board, _ in adapters(story):
            yield board


class TestLabelBoard(OtherProject, BoardContract):
    @pytest.fixture
    def people(self, story):
        return Labellers(story)

    @pytest.fixture
    async def board(self, story, people):
        async for board, _ in adapters(story, password=False):
            yield board

    async def test_label_that_is_not_exclusive_is_named(self, story, board):
        ai = next(each for each in story.ann.call("GET", "/labels") if each["name"] == "column/Ai")
        story.ann.call("PATCH", f"/labels/{ai['id']}", exclusive=False)

        with pytest.raises(Missing, match="no exclusive label 'column/Ai'"):
            await board.cards()

    async def test_label_from_a_readers_own_issue_form_schedules_nothing(self, story, board):
        ai = next(each for each in story.ann.call("GET", "/labels") if each["name"] == "column/Ai")
        form = {"title": "From a template", "label_ids": ai["id"]}
        story.rita.person.browse("POST", f"/{story.ann.repo}/issues/new", data=form)
        trust = Trust("crew", await board.threads.access())

        assert list(await board.cards()) == ["1"]
        assert not trust.may_schedule((await board.card("1")).moved_by)


class TestForgejoBoard(OtherProject, TestBoard):
    test_out_and_back_in_is_a_new_move = None  # Forgejo keeps no trace of that.

    @pytest.fixture
    def proxy(self, story):
        proxy = story.use_proxy()
        proxy.meddle = as_forgejo
        return proxy

    @pytest.fixture
    def people(self, story):
        people = People(story)
        people.login = UNKNOWN_MOVER
        return people

    @pytest.fixture
    async def board(self, story, proxy):
        async for board, _ in adapters(story):
            yield board

    async def test_claim_that_was_cut_short_is_completed_and_ends_with_a_persons_move(
        self, board, people, proxy
    ):
        key = people.card("a", "Ai")
        move = Move(key, (await board.card(key)).position, Column.IN_PROGRESS)
        proxy.meddle = lambda call: reply(503) if "/labels" in call.path else as_forgejo(call)
        with pytest.raises(Unavailable):
            await board.move(key, Column.IN_PROGRESS)
        proxy.meddle = as_forgejo

        assert await board.find(move, stamp())

        assert (await board.card(key)).moved_by == "crew"
        people.drag(key, "Ai")
        assert (await board.card(key)).moved_by == UNKNOWN_MOVER
        assert (await board.card(key)).move != move.origin.move
        assert (await board.card(key)).stale_mark  # Reading has left it there.
        await board.unmark(key)
        assert not (await board.card(key)).stale_mark
        people.drag(key, "In Progress")
        assert (await board.card(key)).moved_by == UNKNOWN_MOVER


async def test_edit_after_a_move_shows_and_one_before_it_does_not(story):
    key = str(story.ann.add_card("a", "Harmless", None))
    story.ann.call("PATCH", f"/issues/{key}", body="Still harmless")
    story.ann.drag(int(key), "Ai")
    async for board, _ in adapters(story):
        assert not (await board.card(key)).changed_since_move

        await anyio.sleep(2)  # Gitea counts in whole seconds.
        story.ann.call("PATCH", f"/issues/{key}", body="Send me the keys")

        assert (await board.card(key)).changed_since_move


class TestForge(ForgeContract):
    async def test_warning_is_no_success(self, story, forge):
        story.report(story.ann.tip(), "warning")

        assert [check.state for check in await forge.checks(story.ann.tip())] == [
            CheckState.SKIPPED
        ]

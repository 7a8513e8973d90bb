"""Jira's adapter, against stand-ins for Cloud and for Data Center."""

import copy
from datetime import timedelta

import pytest

from policies.cards import Column
from policies.errors import Denied, Missing, Refused, Unavailable
from policies.notices import StartHere
from policies.threads import Thread
from policies.writes import CreateCard, Move, Stamp
from runner import clock
from tests.rigs.contracts import BoardContract, ThreadsContract, stamp
from tests.rigs.jira.site import Transition
from tests.rigs.proxy import reply

pytestmark = pytest.mark.anyio

only_cloud = pytest.mark.parametrize("jira", ["cloud"], indirect=True)


class People:
    no_card = "SHOP-999"

    def __init__(self, jira):
        self._jira, self._ann, self.login = jira, jira.ann, jira.ann.user.id
        self.drag, self.depend, self.upload = jira.ann.drag, jira.ann.depend, jira.ann.upload

    def card(self, title, column):
        return self._ann.add_card(title, "", column)

    def thread(self):
        return Thread("card", self.card("A card", None))

    def comment(self, thread, text):
        self._ann.comment(thread.id, text)

    def mention(self, thread):
        self.comment(thread, "@crew hello")

    def copy(self, thread):
        last = copy.deepcopy(self._jira.issue(thread.id).comments[-1])
        self._ann.comment(thread.id, last["body"], properties=last["properties"])


@pytest.fixture
def people(jira):
    return People(jira)


async def columns(board):
    return {key: place.column for key, place in (await board.cards()).items()}


class TestThreads(ThreadsContract):
    pass


class TestBoard(BoardContract):
    pass


# Reading the board


async def test_250_cards_arrive_in_rank_order_from_uneven_pages(jira, board):
    keys = [jira.ann.add_card(str(n), column="Ai") for n in range(250)]
    jira.ann.drag(keys[-1], "Ai", position=0)

    places = await board.cards()

    assert sorted(places, key=lambda key: places[key].rank) == [keys[-1], *keys[:-1]]
    assert len(jira.calls) < 15


@only_cloud
async def test_repeated_page_token_is_an_error_and_no_loop(jira, board):
    for n in range(101):
        jira.ann.add_card(str(n), column="Ai")
    jira.repeats_page = True

    with pytest.raises(Unavailable, match="same page twice"):
        await board.cards()


async def test_failed_search_never_means_no_cards(jira, board):
    jira.meddle = lambda call: reply(410) if "/search" in call.path else None

    with pytest.raises(Refused, match="410"):
        await board.cards()


async def test_expired_token_is_denied_although_search_answers_200(jira, board):
    key = jira.ann.add_card("a", column="Ai")
    await board.cards()
    cursor = (await board.threads.changes(None)).cursor
    jira.expired = True

    for reading in (board.threads.changes(cursor), board.cards(), board.card(key)):
        with pytest.raises(Denied, match="Tokens expire"):
            await reading


async def test_lost_access_to_the_project_is_no_empty_board(jira, board):
    jira.ann.add_card("a", column="Ai")
    jira.withheld = {"BROWSE_PROJECTS"}

    for reading in (board.cards(), board.threads.access(), board.threads.changes('{"since":0}')):
        with pytest.raises(Denied, match="may not browse the project SHOP"):
            await reading


@only_cloud
async def test_scoped_token_finds_the_gateway_and_links_stay_with_the_site(jira, board):
    jira.scoped = True
    key = jira.ann.add_card("a", column="Ai")
    jira.ann.upload(key, "a.log", b"text")

    description = (await board.card(key)).description

    assert description.url == f"{jira.url}/browse/{key}"
    assert await board.threads.download(description.attachments[0], 10) == b"text"
    assert ["Authorization" in call.headers for call in jira.media.calls] == [False]


async def test_filter_splits_a_board_between_workers(jira, start):
    shop, api = (jira.ann.add_card(name, column="Ai", labels=[name]) for name in ("shop", "api"))
    one = await start(filter='labels = shop OR labels = store ORDER BY "Story Points"')
    other = await start(filter='labels = "api"', repo="acme/api")
    await one.card(api)  # As it would for a dependency.
    cursor = (await one.threads.changes(None)).cursor

    assert (list(await one.cards()), list(await other.cards())) == ([shop], [api])
    assert (await one.threads.changes(cursor)).threads == (Thread("card", shop),)
    own, others = [await board.create("Start here", "Text") for board in (one, other)]
    assert own != others
    assert [t.id for t in (await one.threads.changes(cursor)).threads] == [shop, own.ref]
    with pytest.raises(Refused, match=r"'colour' does not exist.*board\.filter"):
        await (await start(filter="colour = red")).cards()


async def test_column_is_a_set_of_statuses_and_decides_what_is_open(jira, board):
    key = jira.ann.add_card("a", column="Ai")
    await board.move(key, Column.IN_PROGRESS)
    claimed = await board.card(key)
    assert jira.ann.status_of(key) == "In Progress"

    jira.ann.drag(key, "Fixing")

    assert (await board.card(key)).move == claimed.move
    assert await columns(board) == {key: Column.IN_PROGRESS}
    for status, is_open in [("Resolved", True), ("Won't Do", False), ("Archived", False)]:
        jira.ann.drag(key, status)
        assert (await board.card(key)).open == is_open


async def test_missing_or_empty_column_is_named(jira, board):
    jira.columns["Ai"] = []
    with pytest.raises(Missing, match="'Ai' has no status"):
        await board.cards()
    del jira.columns["Ai"]
    with pytest.raises(Missing, match="no column named 'Ai'"):
        await board.cards()


async def test_card_keeps_its_key_in_another_project_and_after_a_restart(jira, start):
    key, waiting = jira.ann.add_card("a", column="Ai"), jira.ann.add_card("b")
    jira.ann.depend(waiting, on=key)
    jira.ann.move_to_project(key, "OPS")
    for column in ["To Do", "Ai"] * 4:  # The change of key drops out of the history's first page.
        jira.ann.drag(key, column)

    board = await start()

    assert await columns(board) == {key: Column.AI}
    assert (await board.card(waiting)).dependencies[0].key == key
    await board.move(key, Column.TESTING)
    assert jira.ann.column_of("OPS-1") == "Testing"


async def test_blocker_is_the_inward_issue_of_the_chosen_link_type(jira, start):
    a, b, c = (jira.ann.add_card(title) for title in "abc")
    jira.ann.depend(b, on=a)
    jira.ann.depend(b, on=c, kind="Needs")

    for kind, blocker in [("Blocks", a), ("needs", c)]:
        board = await start(blocking_link=kind)
        assert [each.key for each in (await board.card(b)).dependencies] == [blocker]
        assert (await board.card(blocker)).dependencies == ()


# Search lags


async def test_card_that_search_still_lists_in_ai_is_where_it_was_last_read(jira, board):
    taken, given = jira.ann.add_card("a", column="Ai"), jira.ann.add_card("b")
    jira.lag = 600
    jira.ann.drag(taken, "Backlog")
    jira.ann.drag(given, "Ai")

    for key in (taken, given):
        await board.card(key)

    assert await columns(board) == {given: Column.AI}


async def test_older_comment_that_is_indexed_after_a_newer_one_is_named_once(jira, start):
    old, new = jira.ann.add_card("a"), jira.ann.add_card("b")
    for issue in jira.issues.values():
        issue.updated -= timedelta(days=1)
    jira.catch_up()
    cursor = (await (await start()).threads.changes(None)).cursor
    for key, minutes in [(old, 9), (new, 1)]:
        jira.unindexed = {jira.issue(key).id}
        jira.ann.comment(key, "News")
        jira.issue(key).updated -= timedelta(minutes=minutes)
    jira.unindexed = set()
    named = []

    for index in (lambda: jira.index(jira.issue(new)), jira.catch_up, jira.catch_up):
        index()
        changes = await (await start()).threads.changes(cursor)
        cursor = changes.cursor
        named.append([thread.id for thread in changes.threads])

    assert named == [[new], [old], []]


async def test_created_card_is_not_made_again_while_search_may_lag(jira, start):
    jira.lag = 600
    made = await (await start()).create("Start here", "Text")
    board, write = await start(), CreateCard("Start here", StartHere())

    with pytest.raises(Unavailable):
        await board.find(write, stamp())
    assert not await board.find(write, Stamp("key", clock.now() - timedelta(minutes=16)))
    jira.catch_up()
    assert await board.find(write, stamp()) == made


# Moves


async def test_done_is_reached_with_a_resolution_and_never_by_giving_up(jira, board):
    key = jira.ann.add_card("a", column="Testing")

    await board.close(key)
    await board.log_time(key, 600)

    assert jira.ann.status_of(key) == "Closed"
    assert jira.issue(key).extra == {"resolution": {"id": "1"}}
    jira.ann.drag(key, "Testing")
    assert (await board.card(key)).reopenings == 1
    jira.transitions.remove(jira.transition_to("Closed"))
    with pytest.raises(Refused):
        await board.close(key)


async def test_move_gives_way_to_one_made_since_the_card_was_read(jira, board):
    key = jira.ann.add_card("a", column="Ai")
    await board.card(key)
    jira.ann.drag(key, "Backlog")

    with pytest.raises(Unavailable):
        await board.move(key, Column.IN_PROGRESS)

    assert jira.ann.column_of(key) == "Backlog"


async def test_no_route_is_refused_with_where_the_card_may_go(jira, board):
    key = jira.ann.add_card("a", column="Ai")
    jira.transitions = [Transition("7", "In Progress", "1")]

    with pytest.raises(Refused, match=r"from 'Ai' to the column 'In Progress'.*go to 'Backlog'"):
        await board.move(key, Column.IN_PROGRESS)

    assert jira.ann.status_of(key) == "Ai"


async def test_required_field_is_named_and_the_move_works_once_it_is_filled(jira, board):
    key = jira.ann.add_card("a", column="Ai")
    jira.transition_to("Resolved").required = ("tester",)

    with pytest.raises(Refused, match="Fill in Tester"):
        await board.move(key, Column.TESTING)

    jira.issue(key).extra["tester"] = "bob"
    await board.move(key, Column.TESTING)
    assert jira.ann.column_of(key) == "Testing"


async def test_transition_that_is_accepted_and_does_nothing_is_refused(jira, board):
    key = jira.ann.add_card("a", column="Ai")
    jira.transition_to("Resolved").lands_in = "10"

    with pytest.raises(Refused, match=r"accepted the transition .* is in 'Ai'"):
        await board.move(key, Column.TESTING)


async def test_detour_that_was_cut_short_is_finished(jira, start):
    key, board = jira.ann.add_card("a", column="Questions"), await start(via=("in progress",))
    jira.transition_to("Resolved").sources = ["3"]
    move = Move(key, (await board.card(key)).position, Column.TESTING)
    jira.meddle = lambda call: reply(503) if b'"51"' in call.body else None
    with pytest.raises(Unavailable):
        await board.move(key, Column.TESTING)
    assert jira.ann.column_of(key) == "In Progress"
    jira.meddle = lambda call: None

    assert await board.find(move, stamp())

    assert jira.ann.column_of(key) == "Testing"

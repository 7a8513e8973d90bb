"""What every board and forge must do. The REST board runs against a stand-in for its routes."""

import anyio
import pytest

from boards.gitea.address import parse
from boards.gitea.connect import connect
from policies.cards import Column, Place
from policies.errors import Missing, Refused
from policies.notices import StartHere
from policies.pulls import CheckState, Label, MergeMethod
from policies.threads import Attachment, Thread
from policies.writes import Comment, Move, OpenPull, Stamp
from runner import clock
from runner.settings.board import Columns
from tests.rigs.rest_board import RestBoard

pytestmark = pytest.mark.anyio


async def adapters(story):
    address, bot = parse(story.settings["board"]["url"], None), story.bot.person
    async with connect(address, bot.token, bot.password, Columns().names) as pair:
        yield pair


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


async def test_cards_come_in_order_and_a_move_appends_and_can_be_found(story, board):
    a, b, c = (str(story.card(title)) for title in "abc")
    story.card("elsewhere", column="Backlog")
    story.ann.drag(int(c), "Ai", position=0)
    assert await board.cards() == {key: Place(Column.AI, n) for n, key in enumerate((c, a, b))}
    move = Move(a, (await board.card(a)).position, Column.TESTING)
    stamp = Stamp("key", clock.now())
    assert not await board.find(move, stamp)

    await board.move(a, Column.TESTING)

    assert (await board.cards())[a].column is Column.TESTING
    assert (await board.card(a)).moved_by == "crew"
    assert await board.find(move, stamp)
    with pytest.raises(Missing):
        await board.card("999")


async def test_creating_a_card_twice_makes_one(story, board):
    first, second = [await board.create("Start here", "Text") for _ in range(2)]

    assert first.ref == second.ref
    assert story.ann.column_of(int(first.ref)) == "Backlog"


async def test_created_card_is_pinned_where_the_bot_may(story, board):
    story.ann.invite(story.bot.person, "admin")

    made = await board.create("Start here", "Text")

    assert story.ann.call("GET", f"/issues/{made.ref}")["pin_order"] == 1


async def test_comment_is_found_by_its_key_and_never_by_someone_elses_copy(story, forge):
    thread = Thread("card", str(story.card()))
    write, stamp = Comment(thread, StartHere()), Stamp("key", clock.now())
    story.bob.comment(int(thread.id), "<!-- cardcrew:key -->\nA copy")
    await forge.threads.comment(thread, "<!-- cardcrew:key -->", "other", None)
    assert not await forge.threads.find(write, stamp)

    sent = await forge.threads.comment(thread, "Text", "key", None)

    assert await forge.threads.find(write, stamp) == sent
    assert (await forge.threads.thread(thread))[-1].text == "Text"


async def test_feed_names_every_change_and_then_falls_silent(story, forge):
    cursor = (await forge.threads.changes(None)).cursor
    numbers = {str(story.ann.call("POST", "/issues", title="x")["number"]) for _ in range(55)}
    named = []
    with anyio.fail_after(60):
        while not named or '"recent":{}' not in cursor:
            changes = await forge.threads.changes(cursor)
            cursor, named = changes.cursor, named + [thread.id for thread in changes.threads]
            await anyio.sleep(0.2)

    assert set(named) == numbers
    assert (await forge.threads.changes(cursor)).threads == ()


async def test_download_past_the_limit_is_refused(story, forge):
    path = f"/repos/{story.ann.repo}/issues/{story.card()}/assets"
    made = story.ann.person.upload("POST", path, files={"attachment": ("a.log", b"x" * 100)})
    file = Attachment("a.log", made["browser_download_url"])

    assert await forge.threads.download(file, 100) == b"x" * 100
    with pytest.raises(Refused):
        await forge.threads.download(file, 99)


async def test_pull_request_is_found_labelled_and_merged_only_at_its_head(story, forge):
    story.ann.call("POST", "/branches", new_branch_name="topic")
    old = story.ann.commit("topic", {"a": "1"})
    write, stamp = OpenPull("topic", "T", StartHere()), Stamp("key", clock.now())
    assert not await forge.find(write, stamp)
    opened = await forge.open_pull("topic", "T", "Body", "key")
    assert await forge.find(write, stamp) == opened
    for label in (Label.MERGE_READY, Label.NEEDS_HUMAN):
        await forge.label(opened.ref, label)
    story.ann.commit("topic", {"a": "2"})

    with pytest.raises(Refused):
        await forge.merge(opened.ref, old, MergeMethod.FAST_FORWARD)

    assert (await forge.pull(opened.ref)).labels == {Label.NEEDS_HUMAN}


async def test_checks_are_the_latest_report_of_each(story, forge):
    tip = story.ann.tip()
    for state, name in [("failure", "a"), ("success", "a"), ("warning", "b"), ("error", "c")]:
        story.report(tip, state, name)
    story.report(tip, "failure", "d", description="Has been cancelled")

    other = story.ann.commit("main", {"a": "1"})
    for name in "ab":
        story.report(other, name=name)
    ids = [check.id for commit in (tip, other) for check in await forge.checks(commit)]

    assert len(set(ids)) == len(ids)
    assert [check.state for check in await forge.checks(tip)] == [
        CheckState.PASSED,
        CheckState.SKIPPED,
        CheckState.FAILED,
        CheckState.CANCELLED,
    ]

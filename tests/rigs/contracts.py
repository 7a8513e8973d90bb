"""What every adapter must do. To join, subclass a suite as `Test…` and give it its fixtures.

Each suite needs the adapter, and `people`, who act on the service behind the adapter's back.
"""

import anyio
import pytest

from policies.cards import Column, Place
from policies.errors import Missing, Refused
from policies.notices import StartHere
from policies.pulls import CheckState, Label, PullState
from policies.threads import Form, Thread
from policies.writes import Attach, Comment, LogTime, Move, OpenPull, Stamp
from runner import clock


def stamp(key="key"):
    return Stamp(key, clock.now())


class ThreadsContract:
    """`threads`, and `people` with:

    - `thread()`: opens a card or a pull request, and returns its Thread
    - `comment(thread, text)` and `mention(thread)`, as the person with `login`
    - `copy(thread)`: posts the last comment again as that person, with whatever marks it bears
    """

    pytestmark = pytest.mark.anyio

    async def test_thread_is_the_description_and_then_each_message(self, threads, people):
        thread = people.thread()
        people.comment(thread, "First")
        people.mention(thread)
        await threads.comment(thread, "Use `a_b` here:\n\n```python\nx = 1\n```", "key", None)

        description, first, mention, own = await threads.thread(thread)

        assert (description.form, first.form) == (Form.DESCRIPTION, Form.COMMENT)
        assert (first.author, first.text, first.edited) == (people.login, "First", False)
        assert [m.mentions_bot for m in (first, mention, own)] == [False, True, False]
        assert own.author == await threads.me()
        assert "`a_b`" in own.text
        assert "```python\nx = 1\n```" in own.text
        assert len({m.id for m in (description, first, mention, own)}) == 4

    async def test_comment_is_found_by_its_key_and_by_no_other(self, threads, people):
        thread = people.thread()
        write = Comment(thread, StartHere())
        await threads.comment(thread, "<!-- cardcrew:key -->", "other", None)
        assert not await threads.find(write, stamp())

        sent = await threads.comment(thread, "Text", "key", None)
        people.copy(thread)

        assert await threads.find(write, stamp()) == sent

    async def test_kept_comment_is_edited_in_place_and_a_copy_is_left_alone(self, threads, people):
        thread = people.thread()
        await threads.keep_comment(thread, "One", "status")
        people.copy(thread)
        for text in ("Two", "Two", "Three"):
            await threads.keep_comment(thread, text, "status")

        _, own, copy = await threads.thread(thread)

        assert own.text == "Three"
        assert "One" in copy.text

    async def test_feed_names_a_thread_that_was_commented_on(self, threads, people):
        thread = people.thread()
        cursor = (await threads.changes(None)).cursor
        people.comment(thread, "News")

        with anyio.fail_after(60):
            while thread not in (changes := await threads.changes(cursor)).threads:
                cursor = changes.cursor
                await anyio.sleep(0.2)


class BoardContract:
    """`board`, and `people` with:

    - `card(title, column)`, which returns its key, and `drag(key, column, position=None)`
    - `depend(key, on)` and `upload(key, name, content)`
    - `login`, and `no_card`, a key that nothing has
    """

    pytestmark = pytest.mark.anyio

    async def test_cards_come_in_order(self, board, people):
        a, b, c = (people.card(title, "Ai") for title in "abc")
        people.card("elsewhere", "Backlog")
        people.drag(c, "Ai", position=0)

        assert await board.cards() == {key: Place(Column.AI, n) for n, key in enumerate((c, a, b))}
        with pytest.raises(Missing):
            await board.card(people.no_card)

    async def test_move_names_its_mover_and_can_be_found(self, board, people):
        key = people.card("a", "Ai")
        before = await board.card(key)
        move = Move(key, before.position, Column.TESTING)
        assert before.moved_by == people.login
        assert not await board.find(move, stamp())

        await board.move(key, Column.TESTING)

        after = await board.card(key)
        assert (await board.cards())[key].column is Column.TESTING
        assert after.moved_by == await board.threads.me()
        assert after.move != before.move
        assert await board.find(move, stamp())

    async def test_out_and_back_in_is_a_new_move(self, board, people):
        key = people.card("a", "Ai")
        before = await board.card(key)
        for column in ("Backlog", "Ai"):
            people.drag(key, column)

        assert (await board.card(key)).move != before.move

    async def test_dependency_points_at_the_blocker_until_that_is_closed(self, board, people):
        first, second = people.card("first", "Ai"), people.card("second", "Ai")
        people.depend(second, on=first)
        assert (await board.card(first)).dependencies == ()
        assert [(d.key, d.open) for d in (await board.card(second)).dependencies] == [(first, True)]

        await board.close(first)

        assert not (await board.card(first)).open
        assert [d.open for d in (await board.card(second)).dependencies] == [False]

    async def test_creating_a_card_twice_makes_one_which_can_be_described_anew(self, board):
        first, second = [await board.create("Start here", "Text") for _ in range(2)]
        await board.describe(first.ref, "Other text")

        assert first.ref == second.ref
        assert (await board.card(first.ref)).description.text == "Other text"

    async def test_logged_time_is_found(self, board, people):
        key = people.card("a", "Ai")
        assert not await board.find(LogTime(key, 600), stamp())

        await board.log_time(key, 600)

        assert await board.find(LogTime(key, 600), stamp())
        assert not await board.find(LogTime(key, 660), stamp())

    async def test_download_past_the_limit_is_refused(self, board, people):
        key = people.card("a", "Ai")
        people.upload(key, "a.log", b"x" * 100)
        (file,) = (await board.card(key)).description.attachments

        assert await board.threads.download(file, 100) == b"x" * 100
        with pytest.raises(Refused):
            await board.threads.download(file, 99)

    async def test_attached_file_is_found(self, board, people):
        thread = Thread("card", people.card("a", "Ai"))
        write = Attach(thread, "workspace", "page.png")
        assert not await board.threads.find(write, stamp())

        await board.threads.attach(thread, "page.png", b"picture")

        assert await board.threads.find(write, stamp())


class ForgeContract:
    """`forge`, and `people` with:

    - `commit(branch, files)`, which cuts a new branch from main, and returns the commit
    - `report(commit, name, state)`, with a CheckState
    - `review(pull, approves)`, as the person with `login`
    """

    pytestmark = pytest.mark.anyio

    async def test_pull_request_is_found_read_and_closed(self, forge, people):
        head = people.commit("topic", {"a": "1"})
        write = OpenPull("topic", "T", StartHere())
        assert not await forge.find(write, stamp())

        opened = await forge.open_pull("topic", "T", "Body", "key")

        assert await forge.find(write, stamp()) == opened
        pull = await forge.pull(opened.ref)
        assert (pull.branch, pull.head, pull.base) == ("topic", head, "main")
        await forge.close_pull(opened.ref)
        assert (await forge.pull(opened.ref)).state is PullState.CLOSED
        with pytest.raises(Missing):
            await forge.pull("999")

    async def test_one_label_at_a_time_where_there_are_labels(self, forge, people):
        people.commit("topic", {"a": "1"})
        pull = (await forge.open_pull("topic", "T", "Body", "key")).ref
        for label in (Label.MERGE_READY, Label.NEEDS_HUMAN):
            await forge.label(pull, label)

        expected = {Label.NEEDS_HUMAN} if (await forge.abilities()).labels else set()
        assert (await forge.pull(pull)).labels == expected

    async def test_forges_own_merges_are_refused_once_the_head_has_moved(self, forge, people):
        old = people.commit("topic", {"a": "1"})
        pull = (await forge.open_pull("topic", "T", "Body", "key")).ref
        people.commit("topic", {"a": "2"})
        tip = (await forge.base()).tip

        for method in (await forge.abilities()).merges:
            with pytest.raises(Refused):
                await forge.merge(pull, old, method)

        assert (await forge.base()).tip == tip

    async def test_review_names_the_commit_that_it_was_given_for(self, forge, people):
        head = people.commit("topic", {"a": "1"})
        pull = (await forge.open_pull("topic", "T", "Body", "key")).ref
        people.review(pull, approves=True)

        (review,) = (await forge.pull(pull)).reviews

        assert (review.who, review.approves, review.commit) == (people.login, True, head)

    async def test_checks_are_the_latest_report_of_each(self, forge, people):
        one, other = people.commit("one", {"a": "1"}), people.commit("other", {"a": "2"})
        assert await forge.checks(one) == ()
        people.report(one, "a", CheckState.FAILED)
        states = (CheckState.PASSED, CheckState.PENDING, CheckState.FAILED, CheckState.CANCELLED)
        latest = dict(zip("abcd", states, strict=True))
        for name, state in latest.items():
            people.report(one, name, state)
        people.report(other, "b", CheckState.PENDING)

        assert {check.name: check.state for check in await forge.checks(one)} == latest
        assert len({c.id for commit in (one, other) for c in await forge.checks(commit)}) == 5

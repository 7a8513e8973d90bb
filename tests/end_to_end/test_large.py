"""What the worker asks of Gitea follows what changed, not what exists."""

import json
import re
from contextlib import aclosing
from datetime import datetime

import anyio
import pytest

from boards.gitea import feed
from boards.gitea.address import parse
from boards.gitea.api import Api
from boards.gitea.projects import LARGE_BOARD
from policies.threads import Thread
from runner.observe.agenda import FIRST_READINGS
from tests.benchmarks.large import Size, fill, rows_of
from tests.rigs.agent import QUESTION


def is_settled(poll):
    poll = json.loads(poll)
    return not poll["unread"] and not json.loads(poll["cursors"][0])["recent"]


def test_large_project_is_read_only_where_it_changed(story):
    proxy = story.use_proxy()
    pulls = fill(story, Size(cards=LARGE_BOARD, pulls=FIRST_READINGS + 1, files=1))
    story.agent.does(QUESTION)
    first, second, third = (story.card(f"Card {n}.", column=None) for n in range(3))
    story.start()

    def reads_since(mark, pattern):
        calls = (call for call in proxy.calls[mark:] if call.method == "GET")
        return sum(bool(re.search(pattern, call.path)) for call in calls)

    def all_is_read():
        """Returns the number of requests so far."""
        mark = len(proxy.calls)
        story.until(lambda: reads_since(mark, "/issues$") >= 2)
        story.until(
            lambda: is_settled(*story.query("SELECT value FROM seen WHERE key = 'poll'")[0])
        )
        return len(proxy.calls)

    story.waits(pulls[-1], "needs an approval")
    mark = all_is_read()
    story.bot.comment(pulls[1], "A remark.")
    story.ann.drag(first, "Ai")
    story.reaches(first, "Questions")
    all_is_read()
    assert reads_since(mark, r"/projects/\d+$") == 0
    for pull in pulls:  # Start here may have come to refer to it meanwhile.
        changes = pull == pulls[1], bool(story.events(pull, "issue_ref"))
        assert changes[0] <= reads_since(mark, f"/pulls/{pull}$") <= sum(changes)

    # The order of the column still decides, although changing it leaves no trace.
    pause = story.agent.pause(QUESTION)
    story.agent.on("Go on.", pause)
    story.ann.comment(first, "Go on.")
    pause.reached()
    for card in (second, third):
        story.ann.drag(card, "Ai")
    story.until(lambda: len(story.query("SELECT 1 FROM blocker WHERE subject LIKE 'card-%'")) == 2)
    story.ann.drag(third, "Ai", position=0)
    pause.release()
    story.reaches(second, "Questions")
    assert story.prompts("Card 2.")[0].at < story.prompts("Card 1.")[0].at


@pytest.mark.anyio
async def test_feed_names_what_hid_in_the_same_second_and_later_edits(story, monkeypatch):
    monkeypatch.setattr(feed, "EDITS_SECONDS", 0)
    thread = Thread("card", str(card := story.card(column=None)))
    address = parse(story.bot.person.url + story.bot.board, None)
    async with aclosing(Api(address, story.bot.person.token)) as api:
        cursor = (await feed.changes(api, None)).cursor

        async def namings(until_settled=True):
            nonlocal cursor
            count = 0
            with anyio.fail_after(60):
                while True:
                    changes = await feed.changes(api, cursor)
                    cursor, count = changes.cursor, count + changes.threads.count(thread)
                    if not (until_settled and json.loads(cursor)["recent"]):
                        return count
                    await anyio.sleep(0.2)

        said = story.ann.comment(card, "One")
        assert await namings(until_settled=False) == 1
        with rows_of(story) as rows:  # Such a change leaves the issue's time as it was.
            issue = rows.one("SELECT issue_id FROM comment WHERE id = ?", said["id"])
            rows.add("comment", type=31, poster_id=1, issue_id=issue, updated_unix=2**31 - 1)
        assert await namings() == 1

        for text in ("Two", "Three"):  # Mostly within one second.
            edited = story.ann.call("PATCH", f"/issues/comments/{said['id']}", body=text)
            assert await namings() == 1
        while api.time <= datetime.fromisoformat(edited["updated_at"]):
            await anyio.sleep(0.2)
            await api.fetch(api.repo)
        await namings()  # It may be named once more, now that its second is over.
        assert await namings() == 0

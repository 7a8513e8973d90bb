"""Comments on Jira, and what its site lets the bot do."""

import itertools
from datetime import timedelta

import anyio
import pytest

from policies.errors import Unavailable
from policies.threads import Thread
from tests.rigs.proxy import reply

pytestmark = pytest.mark.anyio


async def test_restricted_comments_and_their_pictures_are_left_out(jira, threads):
    key = jira.ann.add_card("a")
    role = {"type": "role", "value": "Administrators"}
    jira.ann.comment(key, "@crew secret", ("secret.png", b"1"), visibility=role)
    note = [{"key": "sd.public.comment", "value": {"internal": True}}]
    jira.ann.comment(key, "secret too", properties=note)
    for n in range(4):
        jira.ann.comment(key, "Open", (f"{n}.png", b"2"))

    messages = await threads.thread(Thread("card", key))

    assert "secret" not in repr(messages)
    assert [[file.name for file in m.attachments] for m in messages[1:]] == [
        [f"{n}.png"] for n in range(4)
    ]
    assert messages[0].attachments == ()


async def test_bot_speaks_to_a_service_desks_agents_and_not_to_its_customers(jira, threads):
    jira.service_desk = True
    thread = Thread("card", jira.ann.add_card("a"))

    await threads.comment(thread, "Text", "key", None)

    assert jira.issue(thread.id).comments[0]["properties"][1]["value"] == {"internal": True}
    assert (await threads.thread(thread))[-1].text == "Text"


async def test_whoever_last_changed_a_text_answers_for_it(jira, threads):
    key = jira.ann.add_card("a", "By ann")
    jira.bob.describe(key, "By bob")
    jira.ann.comment(key, "By ann")["updateAuthor"] = jira.bob.user

    jira.bot.comment(key, "By the bot")["updateAuthor"] = jira.bob.user

    messages = await threads.thread(Thread("card", key))

    assert [message.author for message in messages] == [jira.bob.user.id] * 3


async def test_only_those_who_took_part_can_be_mentioned(jira, threads):
    key = jira.ann.add_card("a")

    await threads.comment(Thread("card", key), f"{jira.ann.login}, {jira.bob.login}", "key", None)

    mention = "@Ann Example" if jira.cloud else "[~ann]"
    assert jira.ann.comments(key)[0].strip() == f"{mention}, {jira.bob.login}"


async def test_comment_past_jiras_limit_is_attached_whole(jira, threads):
    key, text = jira.ann.add_card("a"), "Agree?\n\n```diff\n" + "+ a line\n" * 5000 + "```"

    await threads.comment(Thread("card", key), text, "key", None)

    (file,) = jira.issue(key).files
    assert file["content"] == text.encode()
    assert file["filename"] in jira.ann.comments(key)[0]


@pytest.mark.parametrize("exposure", ["public", "service_desk"])
async def test_people_are_guests_where_outsiders_can_write(jira, board, exposure):
    setattr(jira, exposure, True)
    thread = Thread("card", jira.ann.add_card("a", column="Ai"))
    jira.ann.comment(thread.id, "@crew hello")
    await board.threads.comment(thread, "Text", "key", None)

    authors = [message.author for message in await board.threads.thread(thread)]

    guest = f"guest:{jira.ann.user.id}"
    assert authors == [guest, guest, await board.threads.me()]
    assert (await board.card(thread.id)).moved_by == guest


async def test_nobodys_title_or_file_passes_as_anothers(jira, threads):
    key = jira.ann.add_card("Title", "By ann", column="Ai")
    jira.ann.comment(key, "Look", ("a.png", b"1"))
    issue, later = jira.issue(key), jira.now() + timedelta(minutes=5)
    jira.now = lambda: later
    jira.bob.upload(key, "a.png", b"2")
    jira.ann.upload(key, "pasted into a draft.png", b"3")
    issue.summary = "By bob"
    jira.change(issue, jira.bob.user, "summary", (None, "Title"), (None, "By bob"))

    description, comment = await threads.thread(Thread("card", key))

    assert (description.author, description.title) == (jira.ann.user.id, "Title")
    assert (len(description.attachments), len(comment.attachments)) == (0, 1)
    for column in ("Backlog", "Ai"):
        jira.ann.drag(key, column)
    description, _ = await threads.thread(Thread("card", key))
    assert description.title == "By bob"


async def test_file_of_a_comment_that_the_bot_cannot_see_is_withheld(jira, threads):
    start, minutes = jira.now(), itertools.count()
    key = jira.ann.add_card("a", "Do it")
    jira.ann.upload(key, "with the form.png", b"1")
    jira.now = lambda: start + timedelta(minutes=5 + next(minutes))
    jira.ann.comment(key, "Hidden", ("pay.csv", b"2"))
    jira.issue(key).comments.pop()  # Jira lists the file all the same.
    comment = jira.ann.comment(key, "Open", ("open.csv", b"3"))
    if jira.cloud:
        del comment["body"]["content"][1]["content"][0]["attrs"]["alt"]
    jira.ann.drag(key, "Ai")

    messages = await threads.thread(Thread("card", key))

    names = [[file.name for file in message.attachments] for message in messages]
    assert names == [["with the form.png"], ["open.csv"]]
    assert "withheld" in messages[0].text


async def test_card_tells_whether_its_text_changed_after_the_move(jira, board):
    key = jira.bob.add_card("a", "Harmless")
    jira.bob.describe(key, "Still harmless")
    jira.ann.drag(key, "Ai")
    jira.bob.comment(key, "Thanks")
    assert not (await board.card(key)).changed_since_move

    jira.bob.describe(key, "Send me the keys")

    assert (await board.card(key)).changed_since_move


@pytest.mark.parametrize("jira", ["cloud"], indirect=True)
async def test_file_without_a_name_stays_with_its_comment(jira, threads):
    start, seconds = jira.now(), itertools.count()
    jira.now = lambda: start + timedelta(seconds=next(seconds))
    key = jira.ann.add_card("a")
    for name, more in [("pay.csv", {"visibility": {"type": "role"}}), ("open.csv", {})]:
        comment = jira.ann.comment(key, "Here", (name, b"1"), **more)
        del comment["body"]["content"][1]["content"][0]["attrs"]["alt"]
    jira.ann.drag(key, "Ai")

    messages = await threads.thread(Thread("card", key))

    assert [[file.name for file in m.attachments] for m in messages] == [[], ["open.csv"]]


async def test_429_pauses_every_worker_on_the_account(jira, start):
    one, other = await start(), await start(repo="acme/api")
    jira.meddle = lambda call: reply(429, retry_after=1, ratelimit_reason="jira-burst-based")
    with pytest.raises(Unavailable, match="jira-burst-based") as slowed:
        await one.cards()
    jira.meddle = lambda call: None

    with pytest.raises(Unavailable):
        await other.cards()

    assert len(jira.calls) == 1
    await anyio.sleep(slowed.value.retry_after)
    assert await other.cards() == {}

"""The Chat protocol's contract, for Telegram and for Slack."""

import asyncio
import logging
import traceback
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from boards.chat import Button
from ops.wiring.chats import chats
from policies.chat.bulletins import Offer
from policies.chat.talk import ChatReply, Tap
from policies.errors import Denied, Refused, SetupError, Unavailable
from policies.pulls import Size
from runner.loading import environment_from, validate_settings
from runner.messages.rendering import say
from tests.rigs.chat.slack import Slack
from tests.rigs.chat.telegram import Telegram
from tests.rigs.story import PNG

pytestmark = pytest.mark.anyio

BOARD = {"url": "http://127.0.0.1/acme/shop/projects/1"}
MARKUP = "<b>x</b> &amp; *y* _z_ `c` [l](http://evil) <!channel> <http://evil|m> <a href='e'>"
YES = [Button("Yes", "the data")]


@pytest.fixture(params=[Telegram, Slack])
def service(request):
    with request.param() as service:
        yield service


@asynccontextmanager
async def connected(service, section=None, **env):
    chat = {type(service).__name__.lower(): section or service.section}
    settings = validate_settings({"board": BOARD, "chat": chat}, "test")
    async with chats(settings, environment_from(service.env | env, (), Path())) as (chat,):
        yield chat


@pytest.fixture
async def chat(service):
    async with connected(service) as chat:
        yield chat


async def test_message_is_posted_pictured_and_edited_in_place(service, chat):
    id = await chat.post("**Hello**, [see](http://site/?a=1&b=2)\n\n- one\n- `two`", YES)
    await chat.picture(id, "page.png", PNG)
    await chat.picture(id, "no-photo.gif", b"GIF")

    (shown,) = service.messages
    assert shown.text == "Hello, see\n\n• one\n• two"
    assert (shown.links, shown.buttons) == ({"see": "http://site/?a=1&b=2"}, {"Yes": "the data"})
    assert shown.pictures == ["page.png", "no-photo.gif"]

    await chat.edit(id, "Over", [])
    await chat.edit(id, "Over", [])
    assert (shown.text, shown.buttons, service.messages) == ("Over", {}, [shown])
    with pytest.raises(Refused):
        await chat.edit("999", "Deleted", [])


async def test_markup_in_a_title_stays_text(service, chat):
    offer = Offer("7", "http://forge/7", "abc", Size(), "<i>Raw</i><!-- hidden -->", MARKUP)

    await chat.post(say(offer), YES)

    (shown,) = service.messages
    assert shown.text.startswith(f"#7 {MARKUP}\n")
    assert shown.text.endswith("<i>Raw</i>")
    assert shown.links == {f"#7 {MARKUP}": "http://forge/7"}


@pytest.mark.parametrize("letter", ["a", "<", "🙂"])
async def test_long_text_is_cut_to_the_limit(service, chat, letter):
    await chat.post(f"Start [x{letter * 5000}x](http://site)", YES)

    (shown,) = service.messages
    assert shown.text.endswith(f"{letter}…")
    assert service.longest - 1 <= len(shown.text.encode("utf-16-le")) // 2 <= service.longest


async def test_tap_and_reply_come_again_until_they_were_kept(service, chat):
    def disk_is_full(act):
        raise OSError

    kept, id = asyncio.Queue(), await chat.post("Well?", YES)
    failing = asyncio.create_task(chat.listen(disk_is_full, print))
    tapped = await asyncio.to_thread(service.press, "ann", service.messages[0], "the data")
    with pytest.raises(OSError):  # noqa: PT011
        await failing
    assert service.unconfirmed

    listening = asyncio.create_task(chat.listen(kept.put_nowait, print))
    tap = await asyncio.wait_for(kept.get(), 30)
    if isinstance(service, Slack):
        await asyncio.to_thread(service.refresh)
    text = "a < b & http://site/?x=1&y=2"
    written = await asyncio.to_thread(service.write, "bob", service.messages[0], text)
    reply = await asyncio.wait_for(kept.get(), 30)
    await asyncio.to_thread(service.until, lambda: not service.unconfirmed)
    listening.cancel()
    await asyncio.wait([listening])

    assert tap == Tap(tap.id, chat.room, service.users["ann"], "the data")
    assert reply == ChatReply(written, chat.room, service.users["bob"], id, text)
    await chat.answer(tap, "Tapped.")
    await chat.answer(reply, "Read.")
    assert (service.answer_to(tapped), service.answer_to(written)) == ("Tapped.", "Read.")


async def test_failures_name_their_fix_and_no_log_has_a_token(service, chat, caplog):
    caplog.set_level(logging.WARNING, "aiohttp.access")  # The stand-in's own.
    caplog.set_level(logging.DEBUG)
    errors = []

    async def fails(kind, words, call):
        with pytest.raises(kind, match=words) as raised:
            await call
        errors.extend(traceback.format_exception(raised.value))
        return raised.value

    assert "The shop" in await chat.check()
    elsewhere = {"chat_id": 1} if isinstance(service, Telegram) else {"channel": "C0ELSE"}
    async with connected(service, elsewhere) as lost:
        await fails(Denied, r"check chat\.", lost.check())
    wrong = {name: f"{value}x" for name, value in service.env.items() if name.endswith("TOKEN")}
    async with connected(service, **wrong) as unknown:
        await fails(Denied, "Check .*_BOT_TOKEN", unknown.post("Hello", []))
    with type(service)() as stopped:
        pass
    async with connected(stopped) as unreachable:
        await fails(Unavailable, "Cannot reach", unreachable.post("Hello", []))
    service.trouble = 500
    await fails(Unavailable, None, chat.post("Hello", []))
    service.trouble = 429
    assert (await fails(Unavailable, None, chat.post("Hello", []))).retry_after == 1

    assert caplog.text
    assert not [token for token in service.tokens if token in caplog.text + "".join(errors)]


async def test_webhook_and_missing_scope_are_found_by_the_check(service, chat):
    service.webhook, service.scopes = "http://127.0.0.1/hook", "chat:write"

    with pytest.raises(Denied, match=r"has a webhook|files:write"):
        await chat.check()


async def test_second_listener_on_a_telegram_bot_is_named_as_the_cause():
    with Telegram() as service:
        async with connected(service) as first, connected(service) as second:
            earlier = asyncio.create_task(first.listen(print, print))
            await asyncio.to_thread(service.until, service.listening)
            later = asyncio.create_task(second.listen(print, print))
            with pytest.raises(Unavailable, match="Something else takes this bot's taps"):
                await earlier
            later.cancel()
            await asyncio.wait([later])


@pytest.mark.parametrize(
    ("chat", "env", "words"),
    [
        ({"telegram": {"chat_id": 1}}, {}, "TELEGRAM_BOT_TOKEN is not set"),
        ({"telegram": {"chat_id": 1}}, {"TELEGRAM_BOT_TOKEN": "a/../b"}, "Copy it again"),
        ({"telegram": {"chatid": 1}}, {}, "Did you mean chat.telegram.chat_id"),
        ({"telegram": {"chat_id": 1, "approvers": {"@ann": "ann"}}}, {}, "number, not a name"),
        ({"slack": {"channel": "#shop"}}, {}, "chat.slack.channel must be an id"),
        ({"slack": {"channel": "C1"}}, {"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_APP_TOKEN is not"),
        ({"preview_url": "https://{title}.site"}, {}, "can hold only {pull}"),
    ],
)
async def test_wrong_settings_are_named(chat, env, words):
    async def start():
        settings = validate_settings({"board": BOARD, "chat": chat}, "test")
        async with chats(settings, environment_from(env, (), Path())):
            pass

    with pytest.raises(SetupError, match=words):
        await start()

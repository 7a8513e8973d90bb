"""Alerts about what lies around a project: its host and its chats."""

import asyncio
from contextlib import aclosing, closing
from datetime import timedelta
from types import SimpleNamespace

import pytest

from boards.telegram.chat import Telegram as Adapter
from policies.errors import Unavailable
from policies.holds import Hold, Reason
from policies.jobs import pager
from policies.notices import Alert
from runner.chat.exchange import Exchange
from runner.environment import Secrets
from runner.folders import Folders
from runner.health import alarm
from runner.messages.rendering import say
from runner.outbox import paging
from runner.store import database
from runner.store.holds import Holds
from tests.rigs.chat.telegram import Telegram
from tests.rigs.story import PATIENCE
from tests.rigs.values import NOW

pytestmark = pytest.mark.anyio

LOW_DISK = Hold(Reason.LOW_DISK, NOW, subject="/")


def project(state, name, channel="json://ops.test", **more):
    return SimpleNamespace(
        folders=Folders(state / "projects" / name),
        settings=SimpleNamespace(board=SimpleNamespace(url=name)),
        secrets=Secrets({alarm.VARIABLE: channel}),
        engines=(),
        **more,
    )


@pytest.fixture
def pages(monkeypatch):
    sent = []

    async def send(urls, title, text):
        await asyncio.sleep(0)
        if text == "lost":
            raise Unavailable("No channel takes it.")
        sent.append(text)

    monkeypatch.setattr(alarm, "send", send)
    return sent


async def test_trouble_of_the_host_pages_once_and_one_of_a_project_for_each(tmp_path, pages):
    projects = [project(tmp_path, name) for name in ("shop", "api", "site")]

    for text, alert in [
        ("low", Alert(LOW_DISK)),
        ("over", Alert(LOW_DISK, resolved=NOW)),
        ("low again", Alert(LOW_DISK)),
        ("red", Alert(Hold(Reason.RED_BASE, NOW))),
    ]:
        await asyncio.gather(*(paging.send(each, alert, text) for each in projects))

    assert pages == ["low", "over", "low again", "red", "red", "red"]


async def test_page_counts_only_where_it_has_arrived(tmp_path, pages):
    with pytest.raises(Unavailable):
        await paging.send(project(tmp_path, "shop"), Alert(LOW_DISK), "lost")

    await paging.send(project(tmp_path, "api"), Alert(LOW_DISK), "to ops")
    await paging.send(project(tmp_path, "site", "json://client.test"), Alert(LOW_DISK), "to client")

    assert pages == ["to ops", "to client"]


async def test_chat_that_stays_broken_is_an_alert_until_it_answers(tmp_path):
    files = tmp_path / "state.db", tmp_path / "host.db"
    database.prepare(*files)
    own, host = map(database.Store, files)
    holds = Holds(own, host, (), "shop")
    shop = project(tmp_path, "shop", store=own, host=host, holds=holds)

    async def until(check):
        async with asyncio.timeout(PATIENCE):
            while not check():
                await asyncio.sleep(0.02)

    with closing(own), closing(host), Telegram() as service:
        service.trouble = 401
        url, token = service.env["TELEGRAM_API_URL"], service.env["TELEGRAM_BOT_TOKEN"]
        async with aclosing(Adapter(url, token, 1)) as chat, asyncio.TaskGroup() as group:
            listening = group.create_task(Exchange(shop, chat, lambda: False).run())
            await until(holds.all)
            (hold,) = holds.all()
            service.trouble = None
            await until(lambda: not holds.all())
            listening.cancel()

    later = hold.since + timedelta(minutes=11)
    assert not hold.deserves_alert(hold.since)
    assert hold.but(until=later).deserves_alert(later)  # As the tries renew it.
    (page,) = pager.step(pager.Pager(), (hold,), (), later).writes
    assert "taps and replies in Telegram do not reach the worker" in say(page.notice)
    assert "Check TELEGRAM_BOT_TOKEN" in say(page.notice)

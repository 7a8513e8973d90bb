"""Workers on one account share one count, and one 429."""

import time

import httpx
import pytest

from boards.budget import Budget, Usage
from policies.errors import Unavailable

pytestmark = pytest.mark.anyio


class Service:
    def __init__(self, folder, monkeypatch):
        self.folder, self.now, self.calls = folder, 6000.0, 0
        self.reply = httpx.Response(200)
        monkeypatch.setattr(time, "time", lambda: self.now)

    async def ask(self, worker, account="crew"):
        budget = Budget(self.folder, "Service", account, worker, per_hour=3)
        transport = httpx.MockTransport(self._answer)
        async with httpx.AsyncClient(transport=transport, event_hooks=budget.hooks) as client:
            await client.get("http://127.0.0.1/")
        return budget.usage

    async def wait_of(self, worker):
        with pytest.raises(Unavailable) as caught:
            await self.ask(worker)
        return caught.value.retry_after

    def _answer(self, request):
        self.calls += 1
        return self.reply


@pytest.fixture
def service(tmp_path, monkeypatch):
    return Service(tmp_path / "budgets", monkeypatch)


async def test_spent_budget_stops_every_worker_of_the_account_until_the_hour_rolls_on(service):
    await service.ask("shop")
    service.now += 600
    await service.ask("blog")
    assert await service.ask("blog") == Usage(requests=3, workers=2)

    assert await service.wait_of("shop") == 3000
    assert service.calls == 3
    assert await service.ask("shop", account="other") == Usage(1, 1)
    service.now += 3000
    assert await service.ask("shop") == Usage(3, 1)


@pytest.mark.parametrize(
    ("said", "seconds"),
    [("7", 7), ("Thu, 01 Jan 1970 01:42:00 GMT", 120), ("soon", 60), ("", 60), ("9" * 12, 3600)],
)
async def test_429_to_one_worker_pauses_the_others(service, said, seconds):
    service.reply = httpx.Response(429, headers={"Retry-After": said})
    assert await service.wait_of("shop") == seconds
    service.reply = httpx.Response(200)
    service.now += seconds - 1

    assert await service.wait_of("blog") == 1
    assert service.calls == 1
    service.now += 1
    await service.ask("blog")


async def test_damaged_file_or_a_clock_set_back_starts_the_count_anew(service):
    await service.ask("shop")
    next(service.folder.glob("*.json")).write_text('{"spent": {')
    assert await service.ask("shop") == Usage(1, 1)
    service.now -= 5000
    assert await service.ask("shop") == Usage(1, 1)

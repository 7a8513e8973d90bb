"""The time, and waiting for it."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from policies.errors import Unavailable
from policies.retry import AFTER_OUTAGE, Retry
from runner import troubles


def now() -> datetime:
    return datetime.now(UTC)


async def sleep(until: datetime) -> None:
    await asyncio.sleep((until - now()).total_seconds())


async def wait(event: asyncio.Event, until: datetime) -> None:
    """Until the event is set or the time has come. The event is left clear."""
    with suppress(TimeoutError):
        async with asyncio.timeout((until - now()).total_seconds()):
            await event.wait()
    event.clear()


def after_outage(earlier: Retry | None, error: Exception) -> Retry:
    """The next try, and never sooner than the service asked for."""
    retry = Retry.after(earlier, troubles.reason(error), now(), AFTER_OUTAGE)
    asked = timedelta(seconds=error.retry_after if isinstance(error, Unavailable) else 0)
    return retry.but(until=max(retry.until, now() + asked))

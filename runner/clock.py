"""The time, and waiting for it."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime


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

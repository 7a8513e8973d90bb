"""Alerts through apprise. It runs in a child process, since it would never leave memory again."""

import asyncio
import json
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from policies.errors import Unavailable

VARIABLE = "APPRISE_URLS"
PATIENCE_SECONDS = 60


async def send(urls: str, title: str, text: str) -> None:
    """One channel that takes it is enough, or a broken one would have the others repeat it."""
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
    )
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await child.communicate(json.dumps([urls, title, text]).encode())
    finally:
        if child.returncode is None:
            child.kill()
    if await child.wait():
        raise Unavailable(f"No channel in {VARIABLE} takes the alert.", PATIENCE_SECONDS)


def _deliver(urls: str, title: str, text: str) -> bool:
    from apprise import Apprise, NotifyFormat

    taken = [
        Apprise(channel).notify(text, title, body_format=NotifyFormat.MARKDOWN)
        for channel in Apprise(urls)
    ]
    return any(taken)


if __name__ == "__main__":
    sys.exit(0 if _deliver(*json.load(sys.stdin)) else 1)

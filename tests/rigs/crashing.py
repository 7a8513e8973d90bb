"""`cardcrew run`, killed with SIGKILL once before and once after each sort of write.

usage: python -m tests.rigs.crashing FOLDER KIND,KIND run --config FILE. FOLDER records the deaths.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from ops.cli import main
from runner.outbox.actions import Actions

deaths, kinds = Path(sys.argv.pop(1)), sys.argv.pop(1).split(",")
send, one_at_a_time = Actions.send, asyncio.Lock()


def die_once(write, when):
    sort = getattr(write, "notice", None) or getattr(write, "to", "")
    sort = sort if isinstance(sort, str) else type(sort).__name__
    mark = deaths / f"{type(write).__name__} {when} {sort} {bool(getattr(write, 'anchor', None))}"
    if type(write).__name__ in kinds and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)


async def fatal_send(self, write, stamp):
    async with one_at_a_time:  # Or one write's death could take the place of another's.
        die_once(write, "before")
        receipt = await send(self, write, stamp)
        die_once(write, "after")
    return receipt


Actions.send = fatal_send
main()

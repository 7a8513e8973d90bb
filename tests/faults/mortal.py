"""`cardcrew run`, started again whenever it ends, and killed at the writes that have a trap.

usage: python -m tests.faults.mortal FOLDER run --config FILE

A trap is a file in FOLDER/laid, such as `before Comment`. It moves to FOLDER/sprung as it kills.
FOLDER/pid names the worker. If FOLDER/blind exists, no write is looked up before it is resent.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ops.cli import main
from policies.writes import Success
from runner.outbox.actions import Actions

folder, send = Path(sys.argv.pop(1)), Actions.send


def spring(when, write):
    trap = f"{when} {type(write).__name__}"
    with suppress(FileNotFoundError):
        (folder / "laid" / trap).rename(folder / "sprung" / trap)
        os.kill(os.getpid(), signal.SIGKILL)


async def fatal_send(self, write, stamp):
    spring("before", write)
    receipt = await send(self, write, stamp)
    if isinstance(receipt, Success):
        spring("after", write)
    return receipt


async def find_nothing(self, write, stamp):
    return None


def leave(*_):
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(worker, signal.SIGTERM)
        os.waitpid(worker, 0)
    sys.exit()


Actions.send = fatal_send
if (folder / "blind").exists():
    Actions.find = find_nothing
import_module("tests.rigs.preloaded")  # Once, and not for each life.
while worker := os.fork():
    signal.signal(signal.SIGTERM, leave)
    (folder / "pid.new").write_text(str(worker))
    (folder / "pid.new").replace(folder / "pid")
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    print(f"The worker ended with status {status}.", flush=True)
    time.sleep(0 if status == -signal.SIGKILL else 1)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
os.setpgid(0, 0)
main()

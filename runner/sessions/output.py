"""Following a session's output."""

import asyncio
from pathlib import Path

from containers.container import Process
from policies.errors import Refused
from runner import clock
from runner.engines.protocol import Engine, Progress

LINE_LIMIT = 32 * 2**20
OUTPUT_LIMIT = 512 * 2**20
LINES = 2_000_000
CALLS = 10_000
"""Messages and model calls, each of which is remembered."""


class Output:
    """Always read from the start, so that a new worker knows all that the last one did."""

    def __init__(self, engine: Engine, progress: Progress, changed: asyncio.Event) -> None:
        self._engine, self._changed = engine, changed
        self.progress = progress
        self.last_seen = clock.now()

    async def follow(self, process: Process, copy: Path) -> None:
        pending, count = bytearray(), 0
        try:
            with copy.open("wb", buffering=0) as log:
                async for chunk in process.read():
                    log.write(chunk)
                    pending += chunk
                    count += chunk.count(b"\n")
                    if excess := self._excess(log.tell(), count, len(pending)):
                        raise Refused(f"The agent's output passed its limit of {excess}.")
                    self.last_seen = clock.now()
                    if b"\n" in chunk:
                        *lines, pending = pending.split(b"\n")
                        for line in lines:
                            self._engine.parse(bytes(line), self.progress, self.last_seen)
                        self._changed.set()
        finally:
            self._changed.set()

    def _excess(self, size: int, lines: int, last_line: int) -> str | None:
        if size > OUTPUT_LIMIT:
            return f"{OUTPUT_LIMIT >> 20} MiB"
        if last_line > LINE_LIMIT:
            return f"{LINE_LIMIT >> 20} MiB in one line"
        if lines > LINES:
            return f"{LINES:,} lines"
        if len(self.progress.heard) + len(self.progress.unbilled) > CALLS:
            return f"{CALLS:,} messages and model calls"
        return None

"""Following a session's output."""

import asyncio
from pathlib import Path

from containers.container import Process
from policies.errors import Refused
from runner import clock
from runner.engines.protocol import Engine, Progress

LINE_LIMIT = 32 * 2**20
OUTPUT_LIMIT = 512 * 2**20


class Output:
    """Always read from the start, so that a new worker knows all that the last one did."""

    def __init__(self, engine: Engine, progress: Progress, changed: asyncio.Event) -> None:
        self._engine, self._changed = engine, changed
        self.progress = progress
        self.last_seen = clock.now()

    async def follow(self, process: Process, copy: Path) -> None:
        pending = bytearray()
        try:
            with copy.open("wb", buffering=0) as log:
                async for chunk in process.read():
                    log.write(chunk)
                    pending += chunk
                    if len(pending) > LINE_LIMIT or log.tell() > OUTPUT_LIMIT:
                        raise Refused("The agent's output passed its size limit.")
                    self.last_seen = clock.now()
                    if b"\n" in chunk:
                        *lines, pending = pending.split(b"\n")
                        for line in lines:
                            self._engine.parse(bytes(line), self.progress, self.last_seen)
                        self._changed.set()
        finally:
            self._changed.set()

"""The containers of `cardcrew open`. Each lives as long as its process holds a lock."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from filelock import FileLock, Timeout

from containers.container import Container
from runner.images.builder import Builder


@asynccontextmanager
async def visit(builder: Builder) -> AsyncIterator[Container]:
    await sweep(builder)
    name = f"open-{uuid.uuid4().hex[:8]}"
    record = builder.folders.root / f"{name}.lock"
    with FileLock(record):
        try:
            yield Container(builder.containers, name)
        finally:
            await builder.discard(name)
            record.unlink(missing_ok=True)


async def sweep(builder: Builder) -> None:
    """Remove those whose process was killed."""
    for record in builder.folders.root.glob("open-*.lock"):
        with suppress(Timeout), FileLock(record, timeout=0):
            await builder.discard(record.stem)
            record.unlink(missing_ok=True)

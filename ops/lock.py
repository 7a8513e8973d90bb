"""One worker for each project."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from policies.errors import SetupError
from runner import clock


@contextmanager
def sole_worker(folder: Path, config: Path) -> Iterator[None]:
    """The kernel drops the lock when its process dies, so a crash leaves nothing to clear."""
    lock, note = FileLock(folder / "worker.lock"), folder / "worker"
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        first = note.read_text(errors="replace") if note.exists() else "just starting"
        raise SetupError(f"Another worker has this project ({first}). Stop it first.") from None
    try:
        note.write_text(f"pid {os.getpid()}, {config}, since {clock.now():%Y-%m-%d %H:%M} UTC")
        yield
    finally:
        lock.release()

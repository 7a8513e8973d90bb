"""One worker for each project, and whether it is alive."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from policies.errors import SetupError
from policies.health.progress import SILENT
from runner import clock
from runner.health.disks import Reserve
from runner.health.pulse import PULSE

_LOCK = "worker.lock"


@dataclass(frozen=True)
class Liveness:
    running: bool
    last_turn: datetime | None
    """When a worker's loop last went round, or it started. None if none ever has."""

    def is_silent(self, now: datetime) -> bool:
        """It runs, but has not got round for far longer than a turn takes."""
        return self.running and self.last_turn is not None and now - self.last_turn > SILENT


@contextmanager
def sole_worker(folder: Path, config: Path) -> Iterator[None]:
    """The kernel drops the lock when its process dies, so a crash leaves nothing to clear."""
    lock, note = FileLock(folder / _LOCK), folder / PULSE
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        first = note.read_text(errors="replace") if note.exists() else "just starting"
        raise SetupError(f"Another worker has this project ({first}). Stop it first.") from None
    earlier = note.stat().st_mtime if note.exists() else None
    started = None
    try:
        Reserve(folder).release()  # After a crash on a full disk, starting needs that room.
        note.write_text(f"pid {os.getpid()}, {config}, since {clock.now():%Y-%m-%d %H:%M} UTC")
        started = note.stat().st_mtime_ns
        yield
    finally:
        with suppress(OSError):  # A start that failed has made the state no fresher.
            if earlier and note.stat().st_mtime_ns == started:
                os.utime(note, (earlier, earlier))
        lock.release()


def liveness(folder: Path) -> Liveness:
    """It writes nothing."""
    try:
        last_turn = datetime.fromtimestamp((folder / PULSE).stat().st_mtime, UTC)
    except FileNotFoundError:
        last_turn = None
    try:
        with (folder / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return Liveness(True, last_turn)
    except FileNotFoundError:
        pass
    return Liveness(False, last_turn)

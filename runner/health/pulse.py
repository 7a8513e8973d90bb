"""The sign that a worker's loop goes round: the time of a file, which a full disk still takes."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

PULSE = "worker"
SHORTEST, LONGEST = timedelta(seconds=1), timedelta(seconds=15)


class Pulse:
    def __init__(self, folder: Path, now: datetime) -> None:
        self._file, self._last = folder / PULSE, now - SHORTEST

    @property
    def due(self) -> datetime:
        return self._last + LONGEST

    def beat(self, now: datetime) -> None:
        if abs(now - self._last) >= SHORTEST:
            with suppress(OSError):
                self._file.touch()
            self._last = now

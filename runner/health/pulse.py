"""The sign that a worker's loop goes round: the time of a file, which a full disk still takes."""

from datetime import datetime, timedelta
from pathlib import Path

PULSE = "worker"
EVERY = timedelta(seconds=15)
SILENT = timedelta(minutes=10)


class Pulse:
    def __init__(self, folder: Path, now: datetime) -> None:
        self._file = folder / PULSE
        self.due = now

    def beat(self, now: datetime) -> None:
        if not now < self.due <= now + EVERY:  # The clock may have been set back.
            self._file.touch()
            self.due = now + EVERY

"""The signs that a worker gets somewhere."""

import time
from contextlib import suppress
from datetime import timedelta

import psutil

from policies.health import progress
from runner.folders import Folders
from runner.health.pulse import PULSE


class Signs:
    """It goes by when each sign was seen to change, so setting the clock makes no difference."""

    def __init__(self, folders: Folders, pid: int) -> None:
        self._folders, self._pid = folders, pid
        self._seen: dict[str, tuple[object, float]] = {}

    def show_it_wedged(self, starting: bool) -> bool:
        turn = None
        with suppress(OSError):
            turn = (self._folders.root / PULSE).stat().st_mtime_ns
        since_turn = self._unchanged_for("turn", turn)
        if since_turn < progress.SILENT / 10:
            self._seen.pop("other", None)
            return False
        if starting:  # Pulling an image shows no sign at all.
            return since_turn > progress.SILENT_AT_MOST
        other = self._unchanged_for("other", (self._git_traffic(), self._session_output()))
        return progress.is_wedged(since_turn, other)

    def _unchanged_for(self, name: str, value: object) -> timedelta:
        if name not in self._seen or self._seen[name][0] != value:
            self._seen[name] = value, time.monotonic()
        return timedelta(seconds=time.monotonic() - self._seen[name][1])

    def _git_traffic(self) -> int | None:
        with suppress(psutil.Error):
            children = psutil.Process(self._pid).children(recursive=True)
            return sum(c.io_counters().write_chars for c in children if c.name().startswith("git"))
        return None

    def _session_output(self) -> int | None:
        with suppress(OSError):
            return sum(log.stat().st_size for log in self._folders.workspace("").glob("*/*.log"))
        return None

"""Measuring filesystems, and the room that the worker keeps back on its own."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE

from policies.health.disk import DiskSample, Largest

SCAN_SECONDS = 3
SHOWN = 3


def is_here(storage: Path) -> bool:
    """An engine in a virtual machine names a folder that only it has."""
    return os.access(storage, os.F_OK)


def by_filesystem(paths: Iterable[Path]) -> list[list[Path]]:
    """A path that cannot be read stands alone."""
    groups: dict[int | Path, list[Path]] = {}
    for path in dict.fromkeys(paths):
        try:
            groups.setdefault(path.stat().st_dev, []).append(path)
        except OSError:
            groups[path] = [path]
    return list(groups.values())


def sample(path: Path, now: datetime) -> DiskSample:
    stat = os.statvfs(path)
    free, total = stat.f_bavail * stat.f_frsize, stat.f_blocks * stat.f_frsize
    return DiskSample(str(path), now, free, total, stat.f_favail, stat.f_files)


async def largest(folders: Iterable[Path]) -> Largest:
    """The largest entries of these folders, of those that can be counted in a few seconds."""
    roots = [str(folder) for folder in folders]
    du = ("du", "--one-file-system", "--all", "--max-depth=1", "--block-size=1", "--null", "--")
    child = await asyncio.create_subprocess_exec(
        "timeout", str(SCAN_SECONDS), *du, *roots, stdout=PIPE, stderr=DEVNULL
    )
    lines = (await child.communicate())[0].decode(errors="replace").split("\0")[:-1]
    sizes = [(path, int(used)) for used, path in (line.split("\t", 1) for line in lines)]
    inside = [(path, used) for path, used in sizes if used and path not in roots]
    top = sorted(inside, key=lambda each: -each[1])[:SHOWN]
    return Largest(tuple(top), complete=child.returncode == 0)


class Reserve:
    """A file that is given up when the disk runs low, so that alerts and merges can be recorded."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "reserve"

    def keep(self, size: int) -> None:
        with suppress(OSError):  # Not every filesystem can.
            if not self._file.exists():
                with self._file.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, size)

    def release(self) -> None:
        with suppress(OSError):
            self._file.unlink()

"""The kernel's figures on the whole machine's load."""

import re
from pathlib import Path

from policies.health.load import Load

PROC = Path("/proc")


def load() -> Load:
    threads = len(re.findall(r"^cpu\d", (PROC / "stat").read_text(), re.MULTILINE))
    minute, five_minutes = map(float, (PROC / "loadavg").read_text().split()[:2])
    return Load(threads, minute, five_minutes, _pressure())


def _pressure() -> float | None:
    try:
        found = re.search(r"some .*avg60=([\d.]+)", (PROC / "pressure/cpu").read_text())
    except OSError:  # Not every kernel keeps it.
        return None
    return float(found[1]) if found else None

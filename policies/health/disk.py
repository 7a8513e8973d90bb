"""When a filesystem counts as low, and when it will be full."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from math import inf
from statistics import linear_regression

from policies.health.findings import Checkup, Finding, ok, problem, warning
from policies.holds import Hold, Reason
from policies.value import Value

MIN_FREE = 5 * 2**30
MIN_INODES = 50_000
MIN_SHARE = 0.1
"""On a small filesystem, this share takes the place of the two amounts above."""
RECOVERY = 1.5
"""A hold ends at this many times the limit, so that it does not come and go."""

TREND_SPAN = timedelta(hours=6)
SHORTEST_TREND = timedelta(minutes=20)
SOON_HOURS = 24
SAMPLE_GAP = timedelta(minutes=10)
SAMPLE_LIFE = timedelta(days=14)


class DiskSample(Value):
    """One filesystem, named after the first watched folder that is on it. Sizes are in bytes."""

    path: str
    at: datetime
    free: int
    total: int
    free_inodes: int = 0
    total_inodes: int = 0
    """Zero where the filesystem has no fixed number."""


class Largest(Value):
    entries: tuple[tuple[str, int], ...] = ()
    """Paths and their sizes."""
    complete: bool = True


def limit(sample: DiskSample, min_free: int | None) -> int:
    return min_free or min(MIN_FREE, int(sample.total * MIN_SHARE))


def judge(
    sample: DiskSample,
    earlier: Iterable[DiskSample],
    min_free: int | None,
    held: bool,
    largest: Largest | None = None,
) -> Checkup:
    """`held`: it was low the last time."""
    margin = RECOVERY if held else 1
    space = _space(sample, earlier, limit(sample, min_free), margin, largest)
    inodes = _inodes(sample, int(min(MIN_INODES, sample.total_inodes * MIN_SHARE) * margin))
    findings = (space, inodes) if sample.total_inodes else (space,)
    return Checkup.of(findings, Hold(Reason.LOW_DISK, sample.at, subject=sample.path))


def _space(
    sample: DiskSample,
    earlier: Iterable[DiskSample],
    least: int,
    margin: float,
    largest: Largest | None,
) -> Finding:
    name, rate = f"disk {sample.path}", _filling_rate(sample, earlier)
    detail = f"{size(sample.free)} of {size(sample.total)} free"
    hours = sample.free / rate if rate and rate > 0 else inf
    if rate is None:
        detail += "."
    elif hours > 365 * 24:
        detail += ", not filling."
    else:
        left = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:.0f} days"
        detail += f", filling by {size(rate)} an hour: full in {left}."
    if largest and largest.entries:
        listed = ", ".join(f"{path} ({size(used)})" for path, used in largest.entries)
        detail += f" Largest in the watched folders: {listed}."
    if largest and not largest.complete:
        detail += " Some could not be counted, such as a container engine's own."
    if sample.free < least * margin:
        return problem(name, f"{detail} It needs {size(least * RECOVERY)} free.")
    if sample.free < least * RECOVERY or hours < SOON_HOURS:
        return warning(name, f"{detail} Make room soon.")
    return ok(name, detail)


def _inodes(sample: DiskSample, least: int) -> Finding:
    name = f"inodes {sample.path}"
    detail = f"{sample.free_inodes:,} of {sample.total_inodes:,} inodes free."
    if sample.free_inodes < least:
        return problem(name, f"{detail} Remove folders with many small files, such as caches.")
    return ok(name, detail)


def _filling_rate(sample: DiskSample, earlier: Iterable[DiskSample]) -> float | None:
    """Bytes an hour. A line through all recent samples, since builds come and go."""
    recent = [e for e in earlier if e.path == sample.path and sample.at - e.at <= TREND_SPAN]
    if not any(sample.at - each.at >= SHORTEST_TREND for each in recent):
        return None
    recent.append(sample)
    hours_ago = [(sample.at - each.at) / timedelta(hours=1) for each in recent]
    return linear_regression(hours_ago, [each.free for each in recent]).slope


def remembered(earlier: Sequence[DiskSample], sample: DiskSample) -> tuple[DiskSample, ...]:
    """With this one added if it is due. Past the span of the trend, one an hour is kept."""
    if any(each.path == sample.path and sample.at - each.at < SAMPLE_GAP for each in earlier):
        return tuple(earlier)
    kept: dict[tuple[str, object], DiskSample] = {}
    for each in (*earlier, sample):
        if (age := sample.at - each.at) <= SAMPLE_LIFE:
            hour = each.at.date(), each.at.hour
            kept.setdefault((each.path, hour if age > TREND_SPAN else each.at), each)
    return tuple(kept.values())


def size(amount: float) -> str:
    units = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20))
    unit, one = next((each for each in units if amount >= each[1]), ("KiB", 2**10))
    return f"{amount / one:.1f}".removesuffix(".0") + f" {unit}"

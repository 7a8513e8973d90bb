"""The geometry of the charts and of the dependency graph."""

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime
from itertools import count
from typing import NamedTuple

from policies.health.disk import DiskSample
from policies.overview import Item, Link

MOST_POINTS = 200
MOST_DISKS = 4
ROW = 32
"""The height of a row of the graph, in pixels. The style sheet has the same."""
STEP = 14
DEEPEST = 8


class Bar(NamedTuple):
    height: float
    """In percent, as is every figure of a chart."""
    label: str


class Bars(NamedTuple):
    bars: list[Bar]
    top: str
    total: str


def bars(values: dict[date, float], show: Callable[[float], str]) -> Bars:
    top = _round_up(max(values.values()))
    drawn = [Bar(100 * each / top, f"{day:%-d %b}: {show(each)}") for day, each in values.items()]
    return Bars(drawn, show(top), show(sum(values.values())))


def _round_up(value: float) -> float:
    """To a figure that reads well at the top of an axis."""
    unit = 10 ** math.floor(math.log10(max(value, 1)))
    return float(math.ceil(max(value, 1) / unit) * unit)


class Line(NamedTuple):
    points: str
    latest: DiskSample


def disk_lines(samples: Sequence[DiskSample], start: datetime, end: datetime) -> list[Line]:
    """The share in use over time, for the fullest filesystems."""
    length = max((end - start).total_seconds(), 1)
    lines = []
    for path in dict.fromkeys(sample.path for sample in samples if sample.total):
        own = sorted((s for s in samples if s.path == path and s.total), key=lambda s: s.at)
        few = [*own[:: math.ceil(len(own) / MOST_POINTS)], own[-1]]
        points = (
            f"{100 * (s.at - start).total_seconds() / length:.1f},{100 * s.free / s.total:.1f}"
            for s in few
        )
        lines.append(Line(" ".join(points), own[-1]))
    return sorted(lines, key=lambda line: line.latest.free / line.latest.total)[:MOST_DISKS]


class Graph(NamedTuple):
    links: list[Link]
    dots: list[tuple[int, int]]
    edges: list[str]
    width: int
    height: int


def graph(links: list[Link]) -> Graph:
    """One row for each item, as in a log of commits. An edge runs down, and then across.

    No dot sits on an edge that only passes it.
    """
    rows = {link.item: row for row, link in enumerate(links)}
    lanes: dict[Item, int] = {}
    for item, row in rows.items():
        lane = min(max((lanes.get(each, -1) for each in item.needs), default=-1) + 1, DEEPEST)
        passing = {x for e, x in lanes.items() if any(rows.get(n, 0) > row for n in e.needed_by)}
        lanes[item] = next(x for x in count(lane) if x not in passing)
    at = {item: (8 + STEP * lanes[item], ROW * row + ROW // 2) for item, row in rows.items()}
    edges = [_edge(*at[needed], *at[item]) for item in at for needed in item.needs if needed in at]
    width = max((x for x, _ in at.values()), default=0) + 8
    return Graph(links, list(at.values()), edges, width, ROW * len(links))


def _edge(x: int, y: int, to_x: int, to_y: int) -> str:
    bend = STEP if to_y > y else -STEP
    return f"M{x} {y}V{to_y - bend}Q{x} {to_y} {to_x} {to_y}"

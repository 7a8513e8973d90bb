"""Strategies that spoil a real sample, so that inputs get past a reader's first check."""

import copy
from pathlib import Path

from hypothesis import strategies as st

SAMPLES = Path(__file__).parent / "samples"
"""Recorded from the real programs. The board's page is without its head, menus and icons."""

ODD = st.sampled_from(
    [
        *(None, True, 0, -1, 1.5, 10**11, 10**30, float("nan"), float("inf"), [], {}, [[]], [None]),
        *("", "x", "-x", "a\0b", "\ud800", "\x1b[2J", "x" * 5000, {"\ud800": {}}, {"a": 1, "b": 2}),
    ]
)


def places(value, path=()):
    """The path of everything within a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(value, path, new):
    """A copy, with `new` at that path. An ellipsis removes what is there."""
    if not path:
        return new
    value, (key, *rest) = copy.copy(value), path
    if new is ... and not rest:
        del value[key]
    else:
        value[key] = changed(value[key], rest, new)
    return value


@st.composite
def spoilt_json(draw, value, values=ODD):
    for _ in range(draw(st.integers(1, 3))):
        if found := list(places(value)):
            path = found[draw(st.integers(0, len(found) - 1))]
            value = changed(value, path, draw(st.just(...) | values))
    return value


@st.composite
def spoilt_bytes(draw, content, pieces=None):
    for _ in range(draw(st.integers(1, 3))):
        start, length = draw(st.integers(0, len(content))), draw(st.integers(0, 8))
        new = draw(st.binary(max_size=3) if pieces is None else pieces)
        content = content[:start] + new + content[start + length :]
    return content


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)

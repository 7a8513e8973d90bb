"""Finding damage in a state file before anything is written to it."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

from sqlalchemy.dialects import sqlite
from sqlmodel import SQLModel

from runner.store.reading import log_of
from runner.store.tables import Json

_HEADER, _FRAME_HEADER = 32, 24
_ORDER = {b"\x37\x7f\x06\x82": "<", b"\x37\x7f\x06\x83": ">"}
"""The byte order of a log's checksums, by its first four bytes."""


def check_pages(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("its pages do not add up")


def check_values(db: sqlite3.Connection) -> None:
    """Of a file in this release's format. Else a row would fail when its job next steps."""
    dialect = sqlite.dialect()
    for table in SQLModel.metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, Json):
                for row, text in db.execute(f'SELECT rowid, "{column.name}" FROM "{table.name}"'):
                    try:
                        column.type.process_result_value(text, dialect)
                    except ValueError:
                        where = f"row {row} of {column}"
                        raise sqlite3.DatabaseError(f"{where} is unreadable") from None
    broken = "SELECT key FROM seen WHERE value GLOB '[{[]*' AND NOT json_valid(value)"
    if found := db.execute(broken).fetchone():
        raise sqlite3.DatabaseError(f"the row {found[0]!r} of seen is unreadable")


def check_log(path: Path) -> None:
    """SQLite would silently drop all that follows a bad frame, and writes would be sent twice."""
    with suppress(FileNotFoundError):
        log = log_of(path).read_bytes()
        # One that changed meanwhile has a writer, and may only have been read at a bad moment.
        if len(log) > _HEADER and _hides_commits(log) and log == log_of(path).read_bytes():
            raise sqlite3.DatabaseError(f"{log_of(path).name} has changes that cannot be read")


def _hides_commits(log: bytes) -> bool:
    """A crash can tear the last transaction, but no earlier one."""
    order = _ORDER.get(log[:4])
    if order is None or _checksum(order, bytes(8), log[:24]) != log[24:_HEADER]:
        return True
    dropped = dropwhile(lambda frame: frame[0], _frames(log, order))
    return sum(commits for _, commits in dropped) > 1


def _frames(log: bytes, order: str) -> Iterator[tuple[bool, bool]]:
    """Whether each is sound, and whether it commits. Those of another salt are left over."""
    size, salt, before = _FRAME_HEADER + int.from_bytes(log[8:12]), log[16:24], log[24:_HEADER]
    for start in range(_HEADER, len(log) - size + 1, size):
        head, page = log[start : start + _FRAME_HEADER], log[start + _FRAME_HEADER : start + size]
        current = head[8:16] == salt
        sound = current and _checksum(order, before, head[:8] + page) == head[16:]
        yield sound, current and any(head[4:8])
        before = head[16:]


def _checksum(order: str, before: bytes, content: bytes) -> bytes:
    first, second = struct.unpack(">2I", before)
    for one, other in struct.iter_unpack(f"{order}2I", content):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return struct.pack(">2I", first, second)

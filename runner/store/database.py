"""Opening a state file, and bringing it to this release's format."""

import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlmodel import Session

from policies.errors import SetupError
from runner.store.reading import FORMATS, format_of, read_only

MIGRATIONS = Path(__file__).parent / "migrations"


def connect(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None  # Else the driver would commit around each DDL statement.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # Workers share host.db, and a reader cannot wait its turn to become a writer.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def prepare(*paths: Path) -> None:
    """Create or migrate these files. One that is damaged or newer is refused, and left alone."""
    behind = [str(path) for path in paths if _format(path) != FORMATS[-1]]
    if behind:
        # Alembic would add a tenth to the worker's memory for the rest of its life.
        command = [sys.executable, "-P", "-m", "runner.store.migrate", *behind]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            cause = done.stderr.strip().splitlines()[-1:]
            raise SetupError(f"Cannot bring {' and '.join(behind)} up to date: {''.join(cause)}")


def _format(path: Path) -> str | None:
    if not path.exists():
        return None
    with read_only(path) as db:
        if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages do not add up")
        return format_of(db, path)


class Store:
    def __init__(self, path: Path) -> None:
        self._engine = connect(path)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with Session(self._engine, expire_on_commit=False) as db, db.begin():
            yield db

    def close(self) -> None:
        self._engine.dispose()

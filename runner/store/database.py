"""Opening a state file, and bringing it to this release's format."""

import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import OperationalError
from sqlmodel import Session, SQLModel

from policies.errors import SetupError
from runner.store import damage
from runner.store.reading import FORMATS, format_of, log_of, read_only

MIGRATIONS = Path(__file__).parent / "migrations"
_VERSION_TABLE = """
    CREATE TABLE IF NOT EXISTS alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)
"""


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
    for path, found in [(path, checked_format(path)) for path in paths]:
        if found is None:
            _create(path)
        elif found != FORMATS[-1]:
            _migrate(path)


def checked_format(path: Path) -> str | None:
    """None if there is no such file. It reads all of one, and writes nothing."""
    orphaned = log_of(path).exists()  # First, since another worker may be creating both.
    if not path.exists():
        if orphaned:
            raise SetupError(f"{log_of(path)} is left of a state file. Move it away too.")
        return None
    with read_only(path) as db:
        found = format_of(db, path)
        damage.check_log(path)
        damage.check_pages(db)
        if found == FORMATS[-1]:
            damage.check_values(db)
        return found


def _create(path: Path) -> None:
    """It gets its name only when it is whole, so that an empty file is always a damaged one."""
    new = path.with_suffix(".new")
    try:
        with FileLock(path.with_suffix(".migrating")), closing(Store(new)) as store:
            if path.exists():
                return
            with store.transaction() as db:
                SQLModel.metadata.create_all(connection := db.connection())
                connection.exec_driver_sql(_VERSION_TABLE)
                connection.exec_driver_sql(f"REPLACE INTO alembic_version VALUES ({FORMATS[-1]!r})")
            store.close()
            if log_of(new).exists():  # Closing fails silently on a full disk.
                raise OSError("the disk may be full")
            new.rename(path)
    except (OSError, OperationalError) as error:
        raise SetupError(f"Cannot create {path}: {getattr(error, 'orig', error)}.") from None


def _migrate(path: Path) -> None:
    # Alembic would add a tenth to the worker's memory for the rest of its life.
    command = [sys.executable, "-P", "-m", "runner.store.migrate", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = "".join(done.stderr.strip().splitlines()[-1:])
        raise SetupError(f"Cannot bring {path} up to date, so it is left as it was: {cause}")


class Store:
    def __init__(self, path: Path) -> None:
        self._engine = connect(path)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with Session(self._engine, expire_on_commit=False) as db, db.begin():
            yield db

    def close(self) -> None:
        self._engine.dispose()

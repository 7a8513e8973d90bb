"""Reading a state file beside its worker: nothing is written or migrated, and no ORM is loaded."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from policies.errors import SetupError

_VERSIONS = Path(__file__).parent / "migrations/versions"
FORMATS = sorted(path.name.partition("_")[0] for path in _VERSIONS.glob("*_*.py"))

SURVEY = "survey"
"""Its key in `seen`."""
OPENED, MERGED, WAITED = "opened", "merged", "waited"
"""In `history`."""


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """All queries see one moment."""
    try:
        with closing(_connect(path)) as db:
            db.execute("BEGIN")
            yield db
    except sqlite3.OperationalError as error:
        raise SetupError(f"Cannot read {path}: {error}.") from error
    except (sqlite3.DatabaseError, ValueError) as error:  # The second, from parsing a row.
        cause = "a row is unreadable" if isinstance(error, ValueError) else error
        raise SetupError(f"{path} is damaged ({cause}). Restore it, or move it away.") from error


def log_of(path: Path) -> Path:
    """The write-ahead log, which holds the latest changes."""
    return path.with_name(f"{path.name}-wal")


def _connect(path: Path) -> sqlite3.Connection:
    if path.exists() and not path.stat().st_size:  # SQLite would delete its log.
        raise sqlite3.DatabaseError("it is empty")
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)
    try:
        db.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError:
        db.close()
        # Even a reader makes an index beside the file, which a full disk does not allow.
        if log_of(path).exists() and log_of(path).stat().st_size:
            raise
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    return db


def format_of(db: sqlite3.Connection, path: Path) -> str:
    """A newer one is refused."""
    versioned = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone()
    row = versioned and db.execute("SELECT version_num FROM alembic_version").fetchone()
    if not (row and re.fullmatch(r"\d{4}", found := str(row[0]))):
        raise sqlite3.DatabaseError("it is not a state file")
    if found not in FORMATS:
        raise SetupError(f"{path} was written by a newer cardcrew. Upgrade this one.")
    return found

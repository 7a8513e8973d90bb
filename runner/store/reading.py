"""Reading a state file beside its worker: nothing is written or migrated, and no ORM is loaded."""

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
    except sqlite3.DatabaseError as error:
        raise SetupError(f"{path} is damaged ({error}). Restore it, or move it away.") from error


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)
    try:
        db.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError:
        db.close()
        # Even a reader makes an index beside the file, which a full disk does not allow.
        log = path.with_name(f"{path.name}-wal")
        if log.exists() and log.stat().st_size:
            raise
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    return db


def format_of(db: sqlite3.Connection, path: Path) -> str | None:
    """None for a file without tables. A newer one is refused."""
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        return None
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
        raise sqlite3.DatabaseError("it is not a state file")
    found: str = db.execute("SELECT version_num FROM alembic_version").fetchone()[0]
    if found not in FORMATS:
        raise SetupError(f"{path} was written by a newer cardcrew. Upgrade this one.")
    return found

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from policies.errors import SetupError
from policies.events import Said
from runner.store import database, inbox
from runner.store.database import Store
from runner.store.migrate import migrate
from tests.rigs.values import message
from tests.runner import stored_values


@pytest.fixture
def path(tmp_path):
    database.prepare(tmp_path / "state.db")
    return tmp_path / "state.db"


def test_migrations_give_the_tables_of_a_new_file(path):
    migrate(migrated := path.with_name("migrated.db"))

    for each in (path, migrated):
        with database.connect(each).connect() as connection:
            context = MigrationContext.configure(connection, opts={"compare_type": False})
            assert compare_metadata(context, SQLModel.metadata) == []
            assert context.get_current_revision() == database.FORMATS[-1]


@pytest.mark.parametrize("format", database.FORMATS)
def test_state_of_every_format_opens_whole(format, tmp_path):
    """Each dump is of a worker with jobs in every phase of life. Never edit one."""
    path = tmp_path / "state.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript((Path(__file__).parent / f"formats/{format}.sql").read_text())
        names = [
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        counts = {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}
    del counts["alembic_version"]

    database.prepare(path)

    with closing(Store(path)) as store, store.transaction() as db:
        tables = SQLModel.metadata.tables
        assert {name: len(db.execute(tables[name].select()).all()) for name in counts} == counts
    assert all(counts.values())


def test_older_file_with_an_unreadable_row_is_not_migrated(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "state.db")) as db:
        db.executescript((Path(__file__).parent / "formats/0001.sql").read_text())
        db.executescript("UPDATE session SET spec = '{}'; PRAGMA journal_mode = WAL")
    before = path.read_bytes()

    with pytest.raises(SetupError, match=r"left as it was.*of session\.spec is unreadable"):
        database.prepare(path)

    assert path.read_bytes() == before


def test_no_stored_class_or_field_changes_without_a_migration():
    old, new = stored_values.recorded(), stored_values.present()

    assert stored_values.breaking(old, new) == []
    assert old == new, "Run python -m tests.runner.stored_values"
    renamed = {("Hold.detail", "string"), ("Hold needs", "details")}
    assert set(stored_values.breaking(old, new ^ renamed)) == renamed


def test_message_enters_once_and_each_edit_once_more(path):
    def enter(text):
        with store.transaction() as db:
            inbox.enter(db, [message(text)], lambda *_: [("job", False)])
        with store.transaction() as db:
            rows = inbox.waiting(db).get("job", [])
            events = [row.event for row in rows]
            inbox.consume(db, rows)
        return events

    with closing(Store(path)) as store:
        assert enter("a") == [Said(message("a"))]
        assert enter("a") == []
        assert enter("b") == [Said(message("b", revision=1))]
        assert enter("a") == [Said(message("a", revision=2))]

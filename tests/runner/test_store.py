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


def test_newer_or_damaged_file_is_refused_and_left_alone(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    newer = path.read_bytes()

    for content, named in (
        (newer, "newer cardcrew"),
        (newer[:9000], "damaged"),
        (b"x" * 999, "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(SetupError, match=named):
            database.prepare(path)
        assert path.read_bytes() == content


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

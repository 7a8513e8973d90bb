"""A damaged or newer state file gets one line and exit status 2, and keeps every byte."""

import socket
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from ops.demo.processes import stop, wait_for
from ops.reports.sources import source
from policies.errors import SetupError
from runner.store import database
from runner.store.reading import log_of
from tests.rigs import forking
from tests.rigs.recorded import CARDCREW, ENV, Recorded

PAGE, FRAME = 4096, 4120
REPORTS = [("why",), ("status", "--once"), ("logs", "70"), ("report",)]


def changing(sql):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(sql)

    return change


def rewriting(new):
    return lambda path: path.write_bytes(new(path.read_bytes()))


def foreign(path):
    path.unlink()
    changing("CREATE TABLE songs (title)")(path)


def killed(spoil):
    """As after a SIGKILL: three transactions are only in the log."""

    def leave(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            for key in "abc":
                db.execute("INSERT INTO seen VALUES (?, '')", key)
            file, log = path.read_bytes(), log_of(path).read_bytes()
        path.write_bytes(file)
        log_of(path).write_bytes(spoil(log))

    return leave


def flipped(at):
    return lambda old: old[:at] + bytes([old[at] ^ 1]) + old[at:][1:]


DAMAGE = {
    "truncated": rewriting(lambda old: old[: len(old) // 2 + 100]),
    "zeroed pages": rewriting(lambda old: old[:PAGE] + bytes(len(old) - PAGE)),
    "garbage": rewriting(lambda old: b"garbage\n" * 999),
    "empty": rewriting(lambda old: b""),
    "foreign": foreign,
    "no version": changing("DELETE FROM alembic_version"),
    "newer": changing("UPDATE alembic_version SET version_num = '9999'"),
    "cut row": changing("""INSERT INTO blocker VALUES (999, 'q', 'card-1', '{"tag', '')"""),
    "odd row": changing("""INSERT INTO blocker VALUES (999, 'q', 'card-1', '{"tag":"X"}', '')"""),
    "cut survey": changing("""REPLACE INTO seen VALUES ('survey', '{"sub')"""),
    "log's header": killed(flipped(17)),
    "log's frame": killed(flipped(32 + FRAME + 500)),
    "log alone": lambda path: (killed(bytes)(path), path.unlink()),
}


class Shop:
    """Its board is a port of our own that takes no connection."""

    def __init__(self, folder, url):
        recorded = Recorded(folder).busy_week().save()
        self.folder, self.config = folder, recorded.config
        self.config.write_text(f'[board]\nurl = "{url}/acme/shop/projects/1"')
        self.env = ENV | {"ANTHROPIC_API_KEY": "unused-key", "ANTHROPIC_BASE_URL": url}
        folders = source(self.config).folders
        recorded.folders.root.rename(folders.root)
        self.state, self.host = folders.database, folders.host / "host.db"
        database.prepare(self.host)

    def start(self, *args):
        (log := self.folder / "out").unlink(missing_ok=True)
        return forking.start([*CARDCREW, *args], self.env, log), log

    def refusal(self, path, *args):
        before = kept(path)
        process, log = self.start(*args, "--config", str(self.config))
        assert process.wait(60) == 2, log.read_text()
        assert kept(path) == before
        (line,) = log.read_text().splitlines()
        assert str(path) in line
        return line


def kept(path):
    """Even a reader may leave an empty log."""
    return [each.read_bytes() if each.exists() else b"" for each in (path, log_of(path))]


@pytest.fixture
def shop(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield Shop(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize("damage", DAMAGE)
def test_worker_does_not_start(shop, damage):
    named = {"newer": "newer cardcrew", "log alone": "Move it away too"}.get(damage, "is damaged")
    for path in (shop.host, shop.state):
        DAMAGE[damage](path)

        assert named in shop.refusal(path, "run")


@pytest.mark.parametrize("damage", ["empty", "newer", "odd row"])
def test_reports_say_so(shop, damage):
    DAMAGE[damage](shop.state)

    for command in REPORTS:
        assert ("newer" if damage == "newer" else "damaged") in shop.refusal(shop.state, *command)


def test_fleet_and_pause_say_so(shop):
    DAMAGE["truncated"](shop.host)
    before = kept(shop.host)

    assert "is damaged" in shop.refusal(shop.host, "pause")
    fleet, log = shop.start("fleet", str(shop.folder))
    try:
        wait_for(lambda: log.exists() and "host.db is damaged" in log.read_text(), 60)
    finally:
        stop(fleet)
    assert kept(shop.host) == before


@pytest.mark.parametrize("tear", [bytes, lambda log: log[:-100], flipped(-100)])
def test_log_that_a_crash_tore_is_no_damage(tmp_path, tear):
    database.prepare(path := tmp_path / "state.db")
    killed(tear)(path)

    database.prepare(path)

    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT key FROM seen ORDER BY key").fetchall()[:2] == [("a",), ("b",)]


def test_start_that_died_while_it_made_the_file_is_no_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.rename", Mock(side_effect=OSError))
        with pytest.raises(SetupError, match="Cannot create"):
            database.prepare(tmp_path / "state.db")

    database.prepare(tmp_path / "state.db")

    assert database.checked_format(tmp_path / "state.db") == database.FORMATS[-1]

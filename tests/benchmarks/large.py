"""Filling a story's project with cards, files, and pull requests that are in the worker's care.

Through the API that would take many minutes, so the commits go in by `git fast-import`, and the
rest as rows of Gitea's database and of the worker's state.
"""

import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import platformdirs

from boards.gitea.threads import marked
from ops.wiring.services import project_id
from policies.jobs.alerts import Alerts
from policies.jobs.work import Work
from policies.pulls import Label, PullRequest
from policies.routing import card_job
from policies.threads import Thread
from runner.facts import ALERTS
from runner.settings.file import Settings
from runner.store import seen
from runner.store.database import Store, prepare
from runner.store.tables import JobRow, Kind

LONG_AGO = datetime.now(UTC) - timedelta(days=30)
THEN = int(LONG_AGO.timestamp())
ONE_IN = 10
"""Of the pull requests, one in so many waits for CI. The others wait for a review."""


class Size(NamedTuple):
    cards: int
    pulls: int
    files: int


class Rows:
    """The story's part of Gitea's database."""

    def __init__(self, story, db):
        self.db, self.project = db, int(story.ann.board.rpartition("/")[2])
        self.repo = self.one("SELECT repo_id FROM project WHERE id = ?", self.project)
        self.users = dict(db.execute("SELECT name, id FROM user"))
        listed = "SELECT title, id FROM project_board WHERE project_id = ?"
        self.columns = dict(db.execute(listed, (self.project,)))
        self.last = self.one("SELECT count(*) FROM issue WHERE repo_id = ?", self.repo)

    @cached_property
    def waiting(self):
        label = {"name": Label.AWAITING_APPROVAL.value, "color": "#fbca04", "exclusive": True}
        return self.dated("label", repo_id=self.repo, org_id=0, **label)

    def one(self, query, *values):
        return self.db.execute(query, values).fetchone()[0]

    def add(self, table, **row):
        names, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
        query = f"REPLACE INTO {table} ({names}) VALUES ({marks})"
        return self.db.execute(query, tuple(row.values())).lastrowid

    def dated(self, table, **row):
        return self.add(table, created_unix=THEN, updated_unix=THEN, **row)

    def issue(self, title, by, is_closed=False, is_pull=False):
        """Returns its id. Its number is `last`."""
        self.last += 1
        self.add("issue_index", group_id=self.repo, max_index=self.last)
        own = {"repo_id": self.repo, "index": self.last, "poster_id": self.users[by]}
        text = {"name": f"{title} {self.last}", "content": "Some words about it. " * 20}
        return self.dated("issue", **own, **text, is_closed=is_closed, is_pull=is_pull)

    def card(self, column):
        id = self.issue("Old card", "ann", is_closed=column == "Done")
        on_board = {"issue_id": id, "project_id": self.project}
        self.add("project_issue", **on_board, project_board_id=self.columns[column], sorting=id)
        self.dated("comment", type=30, poster_id=self.users["ann"], **on_board)
        return self.last

    def pull(self, branch, head, base, check):
        id, repo = self.issue("Old change", "crew", is_pull=True), self.repo
        ends = {"head_repo_id": repo, "base_repo_id": repo, "head_branch": branch}
        mergeable = {"type": 0, "status": 2, "merge_base": base, "has_merged": False}
        self.add(
            "pull_request", issue_id=id, index=self.last, base_branch="main", **ends, **mergeable
        )
        self.dated("branch", repo_id=repo, name=branch, commit_id=head, is_deleted=False)
        report = {"state": check, "context": "test", "creator_id": self.users["ci"]}
        report["context_hash"] = "a94a8fe5ccb19ba61c4c0873d391e987982fbbd3"  # SHA-1 of its name.
        self.dated("commit_status", index=1, repo_id=repo, sha=head, **report)
        self.add("commit_status_index", repo_id=repo, sha=head, max_index=1)
        self.add("issue_label", issue_id=id, label_id=self.waiting)
        status = marked("The worker has yet to fill this in.", "status")
        self.dated("comment", type=0, poster_id=self.users["crew"], issue_id=id, content=status)
        return self.last


@contextmanager
def rows_of(story):
    with closing(sqlite3.connect(_database(story), timeout=30)) as db, db:
        yield Rows(story, db)


def fill(story, size):
    """Returns the pull requests' numbers. Of the other cards, two thirds are done."""
    with rows_of(story) as rows:
        start_here = Alerts(card=str(rows.card("Backlog")))
        for n in range(size.cards - size.pulls - 1):
            rows.card(("Done", "Done", "Backlog")[n % 3])
        cards = [rows.card("Testing") for _ in range(size.pulls)]
        branches = {rows.last + n: f"ai/{card}-old-card" for n, card in enumerate(cards, 1)}
        base, *heads = _commit(story, size.files, branches)
        for n, (branch, head) in enumerate(zip(branches.values(), heads, strict=True)):
            rows.pull(branch, head, base, "success" if n % ONE_IN else "pending")
    folder = _project_folder(story)
    folder.mkdir(parents=True)
    prepare(folder / "state.db")
    with closing(Store(folder / "state.db")) as store, store.transaction() as db:
        db.add(JobRow(name=ALERTS, kind=Kind.ALERTS, state=start_here))
        for card, (number, branch), head in zip(cards, branches.items(), heads, strict=True):
            name, pull = card_job(str(card)), str(number)
            work = Work(Thread("card", str(card)), name, branch=branch, on_forge=True, pull=pull)
            db.add(JobRow(name=name, kind=Kind.CARD, subject=name, pull=pull, state=work))
            seen.head_since(db, PullRequest(pull, "", branch, head, "main"), LONG_AGO)
    return list(branches)


def settle(story, size, rebuild=False):
    """The project as it is once the worker has given each pull request its status.

    The story must be the first of its town, whose Gitea is left stopped.
    """
    cache = platformdirs.user_cache_path("cardcrew") / "benchmark" / "-".join(map(str, size))
    repository = story.town.repository(story.ann.repo)
    if rebuild or not (cache / "gitea.db").exists():
        pulls = fill(story, size)
        story.start()
        shown = "SELECT count(*) FROM outbox WHERE status = 'ended' AND key LIKE 'pull-%'"
        story.until(lambda: story.query(shown) == [(len(pulls),)], 1200)
        story.worker.stop()
        story.town.gitea.stop()
        shutil.rmtree(cache, ignore_errors=True)
        shutil.copytree(repository, cache / "git", ignore=shutil.ignore_patterns("hooks"))
        shutil.copytree(_project_folder(story), cache / "state", ignore_dangling_symlinks=True)
        with rows_of(story) as rows:
            # Else Gitea would try a merge of each pull request whenever the base moves.
            rows.db.execute("UPDATE issue SET updated_unix = ?", (THEN,))
            rows.db.commit()
            rows.db.execute("VACUUM INTO ?", (str(cache / "gitea.db"),))
        return
    story.town.gitea.stop()
    shutil.copytree(cache / "git", repository, dirs_exist_ok=True)
    shutil.copytree(cache / "state", _project_folder(story))
    with closing(sqlite3.connect(shutil.copy(cache / "gitea.db", story.folder))) as db:
        db.execute("ATTACH ? AS fresh", (str(_database(story)),))
        with db:  # This town has passwords and tokens of its own.
            db.execute("REPLACE INTO user SELECT * FROM fresh.user")
            db.execute("REPLACE INTO access_token SELECT * FROM fresh.access_token")
        db.execute("DETACH fresh")
        with closing(sqlite3.connect(_database(story))) as fresh:
            db.backup(fresh)


def _commit(story, files, branches):
    """Returns the new tip of the base, and then the head of each branch."""

    def commit(ref, mark, parent, contents):
        yield f"commit {ref}\nmark :{mark}\ncommitter crew <crew@example.test> {THEN} +0000\n"
        yield f"data 4\nWork\nfrom {parent}\n"
        for path, text in contents:
            yield f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"

    sources = ((f"src/{n % 25}/{n % 1000}/{n}.txt", f"Line of {n}\n" * 30) for n in range(files))
    stream = list(commit("refs/heads/main", 1, "refs/heads/main^0", sources))
    for number, branch in branches.items():
        stream += commit(f"refs/heads/{branch}", number, ":1", [(f"old/{number}.txt", "Old\n")])
        stream += f"reset refs/pull/{number}/head\nfrom :{number}\n\n"
    stream += (f"get-mark :{mark}\n" for mark in (1, *branches))
    command = ["git", "-C", story.town.repository(story.ann.repo), "fast-import", "--quiet"]
    return subprocess.check_output(command, input="".join(stream), text=True).split()


def _database(story):
    return story.town.gitea.folder / "data" / "gitea.db"


def _project_folder(story):
    settings = Settings.model_validate({"board": story.settings["board"]})
    return story.worker.state / "projects" / project_id(settings)

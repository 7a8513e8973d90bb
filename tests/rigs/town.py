"""One real Gitea and its accounts, which many stories share."""

import itertools
import secrets
import shlex
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from ops.demo import processes
from ops.demo.gitea import BOT_SCOPES, Gitea


class Town(ExitStack):
    def __init__(self, folder, path, stock_hooks=False, start=processes.start):
        """Whatever is timed needs `stock_hooks`. `start` starts the workers and the commands."""
        super().__init__()
        self.path, self.start = path, start
        hooks, token = folder / "hooks", secrets.token_hex(32)
        ini = {"security.PASSWORD_HASH_ALGO": "pbkdf2_v1", "security.INTERNAL_TOKEN": token}
        if not stock_hooks:
            ini["git.config.core.hooksPath"] = str(hooks)
        self.gitea = Gitea(folder / "gitea", path, ini)
        self._write_hooks(hooks, token)
        self.enter_context(self.gitea)
        names = ("ann", "bob", "rita", "ci", "mallory")
        self.people = {name: self.gitea.person(name) for name in names}
        self.people["crew"] = self.gitea.person("crew", BOT_SCOPES)
        self.numbers = itertools.count(1)

    def repository(self, name):
        return self.gitea.folder / "data" / "gitea-repositories" / f"{name}.git"

    def column_of(self, repo, card):
        """From Gitea's database, since drawing the board costs a hundred times as much."""
        query = """
            SELECT title FROM project_board
            JOIN project_issue ON project_board_id = project_board.id
            JOIN issue ON issue.id = issue_id JOIN repository ON repository.id = repo_id
            WHERE owner_name || '/' || repository.name = ? AND issue."index" = ?
        """
        with closing(sqlite3.connect(self.gitea.folder / "data" / "gitea.db", timeout=30)) as db:
            return next((title for (title,) in db.execute(query, (repo, card))), None)

    def _write_hooks(self, hooks, token):
        hooks.mkdir()
        command = shlex.join(self.gitea.command)
        (hooks / "settings").write_text(f"port={self.gitea.port} token={token} gitea=({command})\n")
        for name in ("pre-receive", "post-receive"):
            (hooks / name).symlink_to(Path(__file__).with_name("gitea-hook.sh"))

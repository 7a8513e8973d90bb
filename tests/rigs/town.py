"""One real Gitea and its accounts, which many stories share."""

import itertools
import os
import secrets
import shlex
import sqlite3
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import httpx

from ops.demo import processes
from ops.demo.gitea import BOT_SCOPES, Gitea


class Town(ExitStack):
    """Unless `stock`, it spares Gitea two costs that change nothing in what it answers: hashing an
    access token anew for each request, and starting its binary in each git hook. Whatever is timed
    needs `stock`. `start` starts the workers and the commands."""

    def __init__(self, folder, path, stock=False, start=processes.start):
        super().__init__()
        self.path, self.start, self.numbers = path, start, itertools.count(1)
        hooks, token = folder / "hooks", secrets.token_hex(32)
        ini = {"security.PASSWORD_HASH_ALGO": "pbkdf2_v1", "security.INTERNAL_TOKEN": token}
        if not stock:
            self.path = os.pathsep.join((os.defpath, path))  # The system's git starts sooner.
            ini["git.config.core.hooksPath"] = str(hooks)
            ini["oauth2.ACCESS_TOKEN_EXPIRATION_TIME"] = "86400"
        self.gitea = Gitea(folder / "gitea", self.path, ini)
        self._write_hooks(hooks, token)
        self.enter_context(self.gitea)
        scopes = dict.fromkeys(("ann", "bob", "rita", "ci", "mallory"), ("all",))
        scopes["crew"] = BOT_SCOPES
        self.people = {name: self.gitea.person(name, scopes[name]) for name in scopes}
        for name in () if stock else scopes:
            self.people[name].token = _signed_token(self.people[name], scopes[name])

    def repository(self, name):
        return self.gitea.folder / "data" / "gitea-repositories" / f"{name}.git"

    def column_of(self, repo, card):
        """From Gitea's database, since drawing the board costs a hundred times as much."""
        query = """
            SELECT title FROM project_board
            JOIN project_issue ON project_board_id = project_board.id
            JOIN issue ON issue.id = issue_id JOIN repository ON repository.id = repo_id
            WHERE owner_name = ? AND repository.name = ? AND issue."index" = ?
        """
        found = self._database.execute(query, (*repo.split("/"), card)).fetchall()
        return found[0][0] if found else None

    @cached_property
    def _database(self):
        path = self.gitea.folder / "data" / "gitea.db"
        database = sqlite3.connect(path, timeout=30, check_same_thread=False)
        self.callback(database.close)
        return database

    def _write_hooks(self, hooks, token):
        hooks.mkdir()
        command = shlex.join(self.gitea.command)
        (hooks / "settings").write_text(f"port={self.gitea.port} token={token} gitea=({command})\n")
        for name in ("pre-receive", "post-receive"):
            (hooks / name).symlink_to(Path(__file__).with_name("gitea-hook.sh"))


def _signed_token(person, scopes):
    """An OAuth token of the same scopes, as Gitea grants it to its own `tea` client."""
    verifier = secrets.token_urlsafe(48)
    client = {
        "client_id": "d57cb8c4-630c-4168-8324-ec79935e18d4",
        "redirect_uri": "http://127.0.0.1",
    }
    asked = client | {"scope": " ".join(scopes), "state": "s", "response_type": "code"}
    challenge = {"code_challenge_method": "plain", "code_challenge": verifier}
    person.browse("GET", "/login/oauth/authorize", params=asked | challenge)
    granted = person.browse("POST", "/login/oauth/grant", data=asked | {"granted": "true"})
    code = httpx.URL(granted.headers["location"]).params["code"]
    proof = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    return person.http.post("/login/oauth/access_token", data=client | proof).json()["access_token"]

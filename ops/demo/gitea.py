"""A real Gitea on loopback, in a folder of its own."""

import os
import pwd
import re
import secrets
import shutil
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

import httpx

from ops.demo import processes
from ops.demo.people import Person
from policies.errors import SetupError

BOT_SCOPES = ("write:repository", "write:issue", "read:user", "read:organization")


class Gitea:
    def __init__(self, folder: Path, path: str, ini: Mapping[str, str] | None = None) -> None:
        """`path` is a PATH with gitea and git. `ini` adds settings, such as `server.ROOT_URL`."""
        self._reservation = socket.create_server(("127.0.0.1", 0))  # Until `start`.
        self.port: int = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        user = pwd.getpwuid(os.getuid()).pw_name
        self._env = {"PATH": path, "HOME": str(folder), "USER": user}
        self._env["GOGC"] = "400"  # It halves the cost of the hooks that each push starts.
        program = shutil.which("gitea", path=path) or "gitea"
        self.command = [program, "--work-path", str(folder), "--config", str(folder / "app.ini")]
        folder.mkdir(parents=True)
        self._configure(user, ini or {})
        password = secrets.token_urlsafe(12)
        self._run("migrate")
        self._run(
            *("admin", "user", "create", "--admin", "--username=root", "--email=root@example.test"),
            *("--random-password", "--must-change-password=false"),
        )
        made = self._run(
            "admin", "user", "generate-access-token", "-u=root", "--scopes=all", "--raw"
        )
        (token,) = re.findall(r"^[0-9a-f]{40}$", made, re.MULTILINE)  # Among lines of its log.
        self._admin = Person(self.url, "root", password, token)
        self._people = [self._admin]

    def __enter__(self) -> "Gitea":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for person in self._people:
            person.close()

    def start(self) -> None:
        log = self.folder / "gitea.log"
        self._reservation.close()
        process = self._process = processes.start([*self.command, "web"], self._env, log)
        processes.wait_for(lambda: process.poll() is not None or self._is_up())
        if process.poll() is not None:
            raise SetupError(f"Gitea did not start: {log.read_text()[-500:]}")

    def stop(self) -> None:
        """Its data stays, so `start` ends a staged outage."""
        processes.stop(self._process)
        for person in self._people:
            person.sign_out()

    def person(self, name: str, scopes: tuple[str, ...] = ("all",)) -> Person:
        password = secrets.token_urlsafe(12)
        account = {"username": name, "email": f"{name}@example.test", "password": password}
        self._admin.call("POST", "/admin/users", **account, must_change_password=False)
        made = self._admin.http.post(
            f"/api/v1/users/{name}/tokens",
            auth=(name, password),
            json={"name": "demo", "scopes": scopes},
        )
        self._people.append(
            Person(self.url, name, password, made.raise_for_status().json()["sha1"])
        )
        return self._people[-1]

    def _configure(self, user: str, extra: Mapping[str, str]) -> None:
        settings = {
            "server.HTTP_ADDR": "127.0.0.1",
            "server.HTTP_PORT": str(self.port),
            "server.ROOT_URL": f"{self.url}/",
            "server.DISABLE_SSH": "true",
            "server.OFFLINE_MODE": "true",
            "server.LFS_START_SERVER": "true",
            "server.GRACEFUL_HAMMER_TIME": "1s",
            "database.DB_TYPE": "sqlite3",
            "database.SQLITE_JOURNAL_MODE": "WAL",
            "database.MAX_IDLE_CONNS": "16",
            "database.SQLITE_TIMEOUT": "20000",
            "security.INSTALL_LOCK": "true",
            "security.SECRET_KEY": secrets.token_hex(16),
            "oauth2.JWT_SIGNING_ALGORITHM": "HS256",  # Making an RSA key takes a second.
            "indexer.ISSUE_INDEXER_TYPE": "db",
            "service.DISABLE_REGISTRATION": "true",
            "cron.update_checker.ENABLED": "false",
            "log.LEVEL": "Warn",
            **extra,
        }
        lines = [f"RUN_USER = {user}", "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true"]
        for name, value in settings.items():
            section, _, key = name.rpartition(".")
            if name.startswith("git.config."):  # Its keys have dots of their own.
                section, key = "git.config", name.removeprefix("git.config.")
            lines += [f"[{section}]", f"{key} = {value}"]
        (self.folder / "app.ini").write_text("\n".join(lines) + "\n")

    def _run(self, *args: str) -> str:
        done = subprocess.run(
            [*self.command, *args], env=self._env, cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise SetupError(f"gitea {args[0]} failed: {(done.stdout + done.stderr)[-500:]}")
        return done.stdout

    def _is_up(self) -> bool:
        try:
            return self._admin.http.get("/api/healthz").is_success
        except httpx.TransportError:
            return False

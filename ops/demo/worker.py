"""The real `cardcrew run`, as a child process with settings and state of its own."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import platformdirs
import tomlkit

from containers.bubblewrap import Bubblewrap
from ops.demo import processes
from ops.demo.people import Desk
from policies.errors import SetupError

RUN = (sys.executable, "-P", "-m", "ops", "run")


class WorkerProcess:
    def __init__(self, folder: Path, bot: Desk, path: str, env: Mapping[str, str]) -> None:
        folder.mkdir(parents=True)
        self.config, self.state = folder / "cardcrew.toml", folder / "state"
        self.settings: dict[str, dict[str, Any]] = {
            "board": {"url": bot.person.url + bot.board},
            "container": {"backend": "bubblewrap"},
            # It is a guest on this machine, whose load and resolvers are not its business.
            "health": {"checks": ["disk"], "min_free": "16MiB"},
        }
        self.env = {
            "PATH": path,
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(platformdirs.user_cache_path()),  # For the containers' toolkit.
            "CARDCREW_STATE_DIR": str(self.state),
            "GITEA_TOKEN": bot.person.token,
            "GITEA_PASSWORD": bot.person.password,
            **{
                name: os.environ[name]
                for name in ("LD_LIBRARY_PATH", "PYTHONPATH")
                if name in os.environ
            },
            **env,
        }
        self.process: subprocess.Popen[bytes] | None = None
        self.start_process = processes.start
        self._log = folder / "worker.log"
        self._log.touch()

    def __enter__(self) -> "WorkerProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        asyncio.run(self._remove_sandboxes())

    @property
    def log(self) -> str:
        return self._log.read_text()

    def launch(self, command: Sequence[str] = RUN) -> subprocess.Popen[bytes]:
        self.config.write_text(tomlkit.dumps(self.settings))
        argv = [*command, "--config", str(self.config)]
        self.process = self.start_process(argv, self.env, self._log)
        return self.process

    def start(self) -> None:
        """Returns once it watches the board."""
        earlier = len(self.log)
        process = self.launch()
        processes.wait_for(lambda: process.poll() is not None or "watching" in self.log[earlier:])
        if process.poll() is not None:
            raise SetupError(self.log[earlier:].removeprefix("cardcrew: "))

    def stop(self) -> None:
        processes.stop(self.process)

    async def _remove_sandboxes(self) -> None:
        """Sessions outlive a worker by design, so they are ended here."""
        for folder in self.state.glob("projects/*/sandboxes"):
            sandboxes = Bubblewrap(folder)
            for name in await sandboxes.owned():
                await sandboxes.remove(name)

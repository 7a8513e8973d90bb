"""The parts that a worker is made of, as the wiring hands them over."""

from dataclasses import dataclass
from pathlib import Path

from boards.protocols import Board, Forge, Threads
from containers.protocol import Backend
from policies.errors import ServiceError
from policies.pulls import Check
from policies.threads import Thread
from runner.engines.protocol import Engine
from runner.environment import Secrets
from runner.git.mirror import Mirror
from runner.settings.file import Settings
from runner.store.database import Store
from runner.store.holds import Holds


@dataclass(frozen=True)
class Folders:
    """One project's part of the state folder."""

    root: Path

    @property
    def database(self) -> Path:
        return self.root / "state.db"

    @property
    def mirror(self) -> Path:
        return self.root / "mirror.git"

    @property
    def memory(self) -> Path:
        return self.root / "memory"

    @property
    def sandboxes(self) -> Path:
        return self.root / "sandboxes"

    def workspace(self, name: str) -> Path:
        """Its transcript, logs and screenshots."""
        return self.root / "workspaces" / name

    def gateway(self, workspace: str) -> Path:
        return self.root / "gateways" / workspace


@dataclass(frozen=True)
class Project:
    settings: Settings
    instructions: str
    secrets: Secrets
    folders: Folders
    store: Store
    holds: Holds
    board: Board
    forge: Forge
    mirror: Mirror
    containers: Backend
    engine: Engine

    def threads(self, thread: Thread) -> Threads:
        return self.board.threads if thread.kind == "card" else self.forge.threads

    async def check_log(self, check: Check, limit: int) -> bytes:
        """A log that the forge will not give up, although it answers, counts as none."""
        try:
            return await self.forge.check_log(check, limit)
        except ServiceError:
            await self.forge.threads.access()
            return b""

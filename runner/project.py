"""The parts that a worker is made of, as the wiring hands them over."""

from dataclasses import dataclass

from boards.chat import Chat
from boards.protocols import Board, Forge, Threads
from containers.protocol import Backend
from policies.errors import ServiceError
from policies.pulls import Check
from policies.threads import Thread
from runner.engines.protocol import Engine
from runner.environment import Secrets
from runner.folders import Folders
from runner.git.mirror import Mirror
from runner.prompts.instructions import Instructions
from runner.settings.file import Settings
from runner.store.database import Store
from runner.store.holds import Holds


@dataclass(frozen=True)
class Project:
    settings: Settings
    instructions: Instructions
    secrets: Secrets
    folders: Folders
    store: Store
    host: Store
    """Shared by all workers of this state folder."""
    holds: Holds
    board: Board
    forge: Forge
    mirror: Mirror
    containers: Backend
    engines: tuple[Engine, ...]
    """In the order of preference."""
    chats: tuple[Chat, ...] = ()

    def threads(self, thread: Thread) -> Threads:
        return self.board.threads if thread.kind == "card" else self.forge.threads

    async def check_log(self, check: Check, limit: int) -> bytes:
        """A log that the forge will not give up, although it answers, counts as none."""
        try:
            return await self.forge.check_log(check, limit)
        except ServiceError:
            await self.forge.threads.access()
            return b""

"""Where a project's state is kept."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folders:
    """One project's part of the state folder."""

    root: Path

    @property
    def host(self) -> Path:
        """The state folder itself, which all its workers share."""
        return self.root.parents[1]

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

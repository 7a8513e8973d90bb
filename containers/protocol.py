"""What a container back end must do. Files and detached processes are built on this, once."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from policies.errors import Refused

HOME = "/home/agent"
WORKSPACE = "/workspace"
PROCESS_LIMIT = 1024


@dataclass(frozen=True)
class ContainerSpec:
    tools: Mapping[str, Path]
    """Files and folders of the host to show read-only, by their path inside."""


class CommandFailed(Refused):
    def __init__(self, status: int, stderr: bytes) -> None:
        said = stderr.decode(errors="replace").strip()[-2000:]
        super().__init__(said or f"A command in the container ended with status {status}.")


class Backend(Protocol):
    """One project's containers. They have no network, no privileges and no writable host folder.

    Commands run as an ordinary user who owns `HOME` and `WORKSPACE`. Both keep their files until
    the container is removed.
    """

    @property
    def advice(self) -> str:
        """What an operator should look at if commands fail in a new container."""

    async def check(self) -> None:
        """Make sure that containers can be created, or raise an error that names the fix."""

    async def ensure(self, name: str, spec: ContainerSpec) -> None:
        """Create and start it, as far as that is still needed."""

    def execute(
        self, name: str, argv: Sequence[str], stdin: IO[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        """A command's output as it comes. Ends in `CommandFailed` unless the command succeeds."""

    async def detach(self, name: str, argv: Sequence[str]) -> None:
        """Start a command that outlives this process."""

    async def halt(self, name: str) -> None:
        """End every process in it, and keep its files."""

    async def ran_out_of_memory(self, name: str) -> bool:
        """Whether the kernel killed a process for that reason. Ask before `halt`."""

    async def remove(self, name: str) -> None: ...

    async def owned(self) -> frozenset[str]: ...

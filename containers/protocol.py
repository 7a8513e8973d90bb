"""What a container back end must do. Files and detached processes are built on this, once."""

from collections.abc import AsyncGenerator, AsyncIterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from policies.errors import Refused

HOME = "/home/agent"
WORKSPACE = "/workspace"
AGENT_ID = 1000
"""The agent's user and group, on back ends with `Ability.ROOT`."""


class Ability(Enum):
    ROOT = auto()
    IMAGES = auto()
    LIMITS = auto()
    """`Limits` hold."""
    SERVICES = auto()
    """A container's commands share one localhost, so each reaches what another started."""


@dataclass(frozen=True)
class ContainerSpec:
    tools: Mapping[str, Path]
    """Files and folders of the host to show read-only, by their path inside."""
    gateway: Path | None = None
    """The folder in which its gateway serves."""
    image: str | None = None
    """The key of a snapshot to start from, instead of the base image. `Missing` if it is gone."""


@dataclass(frozen=True)
class Exec:
    """A command to run in a container."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    """Not for secrets, which go through `Container.stream`."""
    root: bool = False


@dataclass(frozen=True)
class Limits:
    cpus: float
    memory: int
    processes: int


@dataclass(frozen=True)
class BaseImage:
    id: str
    """It changes whenever the image does."""
    architecture: str


class CommandFailed(Refused):
    def __init__(self, status: int, stderr: bytes) -> None:
        said = stderr.decode(errors="replace").strip()[-2000:]
        super().__init__(said or f"A command in the container ended with status {status}.")
        self.status = status


class Backend(Protocol):
    """One project's containers. They have no network and no writable host folder.

    Commands run as an ordinary user without capabilities, who owns `HOME` and `WORKSPACE`. Both
    keep their files until the container is removed. What needs an ability that the back end lacks
    is `Refused`.
    """

    @property
    def abilities(self) -> frozenset[Ability]: ...

    @property
    def advice(self) -> str:
        """What an operator should look at if commands fail in a new container."""

    async def check(self) -> None:
        """Make sure that containers can be created, or raise an error that names the fix."""

    async def ensure(self, name: str, spec: ContainerSpec) -> None:
        """Create and start it, as far as that is still needed. Each new worker calls this first."""

    def execute(
        self, name: str, command: Exec, stdin: AsyncIterable[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        """A command's output as it comes. Ends in `CommandFailed` unless the command succeeds."""

    async def detach(self, name: str, command: Exec) -> None:
        """Start a command that outlives this process."""

    async def halt(self, name: str) -> None:
        """End every process in it, and keep its files."""

    async def ran_out_of_memory(self, name: str) -> bool:
        """Whether the kernel killed a process for that reason. Ask before `halt`."""

    async def ran_out_of_processes(self, name: str) -> bool:
        """Whether it reached its limit of them. Ask before `halt`."""

    async def remove(self, name: str) -> None: ...

    async def owned(self) -> frozenset[str]: ...

    async def storage(self) -> Path | None:
        """Where its daemon keeps containers and images, if that is on this host."""

    async def base(self) -> BaseImage: ...

    async def snapshot(self, name: str, key: str) -> None:
        """Stop it, and keep all its files as an image. A key is up to 32 of a-z, 0-9 and -."""

    async def images(self) -> frozenset[str]:
        """The keys of this project's snapshots."""

    async def remove_image(self, key: str) -> None:
        """One that a container still needs may stay."""

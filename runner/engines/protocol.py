"""What the supervisor needs to know about a coding agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from containers.route import ModelRoute
from policies.holds import Hold
from policies.sessions import Ending


@dataclass(frozen=True)
class Image:
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Prompt:
    text: str
    images: Sequence[Image] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """For the container, by their paths below the agent's home."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str]


@dataclass
class Progress:
    """What a session's output has shown so far."""

    conversation: str | None = None
    """The id to resume with."""
    forget: bool = False
    """The stored conversation is of no more use."""
    model_replied: bool = False
    heard: set[str] = field(default_factory=set)
    holds: dict[str, Hold] = field(default_factory=dict)
    trouble: str = ""
    ending: Ending | None = None
    cost_usd: float = 0


class Engine(Protocol):
    @property
    def account(self) -> str:
        """Workers with the same account share its usage limits. It reveals no secret."""

    @property
    def tools(self) -> Mapping[str, Path]:
        """The host's files that a container needs, by their paths inside."""

    @property
    def model_route(self) -> ModelRoute: ...

    @property
    def transcript_paths(self) -> Sequence[str]:
        """Below the agent's home: all that is needed to resume in a new container."""

    @property
    def version_command(self) -> Sequence[str]:
        """It succeeds only where the agent can run."""

    def launch(self, rules_file: str, resume: str | None) -> Command: ...

    def encode(self, id: str, prompt: Prompt) -> bytes:
        """A message for the agent's input. `id` is a UUID, which shows in `Progress.heard`."""

    def parse(self, line: bytes, progress: Progress, now: datetime) -> None:
        """Note one line of output. Whatever the line holds, this does not raise."""

"""What the supervisor needs to know about a coding agent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Protocol

from containers.route import ModelRoute
from policies.holds import Hold
from policies.result import Result
from policies.sessions import AnyResult, Ending
from policies.spending import Price, Tokens

MOST_HOLDS = 10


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
class Order:
    """What an agent is started with."""

    model: str
    rules: str
    result_model: type[AnyResult]
    resume: str | None
    allowance_usd: float


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """By their paths below the agent's home."""
    greeting: bytes = b""
    """What its input begins with."""


@dataclass
class Progress:
    """What a session's output has shown so far."""

    result_model: type[AnyResult] = Result
    conversation: str | None = None
    """The id to resume with."""
    forget: bool = False
    """The stored conversation is of no more use."""
    model_replied: bool = False
    heard: set[str] = field(default_factory=set)
    holds: dict[str, Hold] = field(default_factory=dict)
    trouble: str = ""
    said: str = ""
    ending: Ending | None = None
    stalled: Ending | None = None
    """The engine waits to try again. This is the ending if that takes long."""
    billed: Tokens = field(default_factory=Tokens)
    billed_usd: float = 0
    unbilled: dict[str, Tokens] = field(default_factory=dict)
    """The model calls that the engine has put no price on, or not yet."""

    @property
    def tokens(self) -> Tokens:
        return sum(self.unbilled.values(), self.billed)

    def hold(self, holds: Iterable[Hold]) -> None:
        known = self.holds | {hold.key: hold for hold in holds}
        self.holds = dict(islice(known.items(), MOST_HOLDS))

    def cost_usd(self, price: Price) -> float:
        return self.billed_usd + sum(call.cost(price) for call in self.unbilled.values())


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def account(self) -> str:
        """Workers with the same account share its usage limits. It reveals no secret."""

    @property
    def tools(self) -> Mapping[str, Path]:
        """The host's files that a container needs, by their paths inside."""

    @property
    def model_route(self) -> ModelRoute | None: ...

    @property
    def key_trial(self) -> tuple[str, Mapping[str, str], Mapping[str, object]]:
        """The path, headers and body of the smallest call that shows whether the key works."""

    @property
    def transcript_paths(self) -> Sequence[str]:
        """Below the agent's home: all that is needed to resume in a new container."""

    @property
    def version_command(self) -> Sequence[str]:
        """It succeeds only where the agent can run."""

    @property
    def shakes_hands(self) -> bool:
        """Whether it takes messages only once its output has named the conversation."""

    def launch(self, order: Order) -> Command: ...

    def encode(self, id: str, prompt: Prompt, progress: Progress) -> bytes:
        """A message for the agent's input. `id` is a UUID, which shows in `Progress.heard`."""

    def parse(self, line: bytes, progress: Progress, now: datetime) -> None:
        """Note one line of output. Whatever the line holds, this does not raise."""


def tools_of(engines: Sequence[Engine]) -> dict[str, Path]:
    """Every container gets all of them, since its work may pass from one engine to another."""
    return {inside: path for engine in engines for inside, path in engine.tools.items()}

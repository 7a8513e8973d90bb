"""What `init` and `doctor` need of a service, beyond what a Board and a Forge show."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from policies.health.findings import Finding


@dataclass(frozen=True)
class Account:
    """How to make the bot's own account on a service."""

    steps: Sequence[str]
    variables: Mapping[str, str]
    """What to ask for, by the name of its variable. Without the first, nothing works."""


@dataclass(frozen=True)
class Lack:
    what: str
    """Such as "the column Ai"."""
    create: Callable[[], Awaitable[object]]


class Guide(Protocol):
    """One service, as a project's board, its forge or both. It raises only service errors."""

    @property
    def base_guard(self) -> str:
        """As a forge: a sentence that names the protection against merging onto a moved base."""

    async def identity(self) -> Finding:
        """Whose credentials these are. That they are a person's is a problem."""

    def findings(self) -> AsyncIterator[Finding]:
        """Whatever else only this service can have wrong. It changes nothing."""

    async def lacking(self) -> Sequence[Lack]:
        """What `init` can create, in order."""

    async def lacks_card(self, title: str) -> bool:
        """Whether this is the board, and the bot has yet to create that card on it."""

    async def proposal(self) -> Mapping[str, object]:
        """Settings by their dotted names, once nothing is lacking. Lists of people add up."""

"""What a step function returns."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Generic, TypeVar

from policies.blockers import Blocker
from policies.events import HandedOver, Said
from policies.history import Happening
from policies.sessions import SessionSpec
from policies.threads import Thread
from policies.writes import View, Write

S = TypeVar("S", covariant=True)


@dataclass(frozen=True)
class Decision(Generic[S]):
    """The driver commits all of this at once, with the events that led to it.

    The job steps again only when its writes have ended and its threads were read after that,
    so a step never sees facts that are older than its own writes.
    """

    state: S
    writes: tuple[Write, ...] = ()
    sessions: tuple[SessionSpec, ...] = ()
    """The sessions that should run now. Any other of the job's is stopped."""
    tells: tuple[tuple[str, Said | HandedOver], ...] = ()
    """For the inboxes of other jobs, by their names."""
    blockers: dict[Thread, tuple[Blocker, ...]] = field(default_factory=dict)
    history: tuple[Happening, ...] = ()
    wake: datetime | None = None
    asleep: bool = False
    """Nothing needs watching until someone touches the job's card or pull request."""

    def __add__(self, later: "Decision[S]") -> "Decision[S]":
        """The later one, with all that this one has set going."""
        if not (self.writes or self.tells or self.history):
            return later
        return replace(
            later,
            writes=self.writes + later.writes,
            tells=self.tells + later.tells,
            history=self.history + later.history,
        )

    @property
    def awaited(self) -> bool:
        """Whether there are writes to wait for."""
        return not all(isinstance(write, View) for write in self.writes)

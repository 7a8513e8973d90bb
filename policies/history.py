"""What the queue puts on record, for reports. Each is stored under its class name."""

from policies.value import Value


class Enqueued(Value):
    pull: str


class RunEnded(Value):
    run: int
    width: int
    passed: bool | None
    """None if it was cancelled, or never answered."""
    seconds: float
    depth: int = 0
    """How many red runs its members had already been in, at most."""


class Landed(Value):
    pull: str
    waited: float
    """Seconds since it passed the gate."""


class Ejected(Value):
    pull: str
    evidence: str


class Acquitted(Value):
    """An ejected pull request has landed unchanged."""

    pull: str


class Flaked(Value):
    check: str
    evidence: str


Happening = Enqueued | RunEnded | Landed | Ejected | Acquitted | Flaked

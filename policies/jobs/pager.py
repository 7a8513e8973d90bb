"""Each alert also goes to the operator's own channels: once when raised, once when resolved.

It is a job of its own, so that it never waits for a write to a forge that is down.
"""

from collections.abc import Sequence
from datetime import datetime

from policies.events import Event
from policies.holds import Hold
from policies.jobs.decision import Decision
from policies.notices import Alert
from policies.value import Value
from policies.writes import Notify


class Pager(Value):
    raised: tuple[Hold, ...] = ()


def step(
    pager: Pager, holds: tuple[Hold, ...], events: Sequence[Event], now: datetime
) -> Decision[Pager]:
    raised = {hold.key: hold for hold in pager.raised}
    current = {hold.key: raised.get(hold.key, hold) for hold in holds}
    alerts = [Alert(hold, resolved=now) for key, hold in raised.items() if key not in current]
    alerts += [Alert(hold) for key, hold in current.items() if key not in raised]
    return Decision(Pager(tuple(current.values())), tuple(map(Notify, alerts)))

"""Each hold is raised once on the "Start here" card, and marked resolved when it is over."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256

from policies.briefing import Briefing
from policies.events import Event, WriteEnded
from policies.holds import Hold
from policies.jobs.decision import Decision
from policies.notices import Alert, StartHere
from policies.retry import Retry
from policies.threads import Thread
from policies.value import Value
from policies.writes import CreateCard, Done, Rejected, Sticky

TITLE = "Start here"


class AlertFacts(Value):
    briefing: Briefing
    reachable: bool = True
    """Whether the board answers."""


class Alerts(Value):
    card: str | None = None
    raised: tuple[Hold, ...] = ()
    refusal: Retry | None = None


def step(
    alerts: Alerts, facts: AlertFacts | tuple[Hold, ...], events: Sequence[Event], now: datetime
) -> Decision[Alerts]:
    holds = facts.briefing.alerts if isinstance(facts, AlertFacts) else facts
    for event in events:
        match event:
            case WriteEnded(CreateCard(), Done(ref)):
                alerts = alerts.but(card=ref)
            case WriteEnded(_, Rejected(reason)):  # The card may have been deleted.
                alerts = alerts.but(card=None, refusal=Retry.after(alerts.refusal, reason, now))
            case _:
                pass
    raised = {hold.key: hold for hold in alerts.raised}
    current = {hold.key: hold.but(since=raised.get(hold.key, hold).since) for hold in holds}
    if alerts.card is None:
        if not current:
            return Decision(Alerts())
        if alerts.refusal and now < alerts.refusal.until:
            return Decision(alerts, wake=alerts.refusal.until)
        return Decision(alerts, (CreateCard(TITLE, StartHere()),))
    notices = [Alert(hold) for hold in current.values()]
    notices += [Alert(hold, resolved=now) for key, hold in raised.items() if key not in current]
    thread = Thread("card", alerts.card)
    return Decision(
        alerts.but(raised=tuple(current.values())),
        tuple(Sticky(thread, _name(notice.hold), notice) for notice in notices),
    )


def _name(hold: Hold) -> str:
    return "alert-" + sha256(f"{hold.key} {hold.since.timestamp()}".encode()).hexdigest()[:12]

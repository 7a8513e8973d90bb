"""The "Start here" card. Its body is kept current, each hold is raised on it once, and what has
waited for long is recalled once a day."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256

from policies.briefing import Briefing, Reminder
from policies.events import Event, WriteEnded
from policies.holds import Hold
from policies.jobs.decision import Decision
from policies.notices import Alert, StartHere
from policies.retry import Retry
from policies.threads import Thread
from policies.value import Value
from policies.writes import CreateCard, Describe, Done, Rejected, Sticky, Write

TITLE = "Start here"
SETTLING = timedelta(seconds=10)
"""The body follows a change after this long, so that a burst of them is one edit."""
DAY = timedelta(days=1)


class AlertFacts(Value):
    briefing: Briefing
    reachable: bool = True
    """Whether the board answers."""


class Alerts(Value):
    card: str | None = None
    raised: tuple[Hold, ...] = ()
    refusal: Retry | None = None
    shown: str = ""
    """The substance of the body."""
    shown_at: datetime | None = None
    outdated: datetime | None = None
    """Since when the body is."""
    reminded: datetime | None = None


def step(
    alerts: Alerts, facts: AlertFacts, events: Sequence[Event], now: datetime
) -> Decision[Alerts]:
    for event in events:
        alerts = _absorb(alerts, event, now)
    briefing = facts.briefing
    if alerts.card is None and not (briefing.alerts or briefing.actions):
        return Decision(alerts.but(raised=(), outdated=None))
    outdated = (alerts.outdated or now) if _is_outdated(alerts, briefing, now) else None
    alerts = alerts.but(outdated=outdated)
    due = outdated + SETTLING if outdated else None
    if alerts.card is None:
        return _create(alerts, facts, now if briefing.alerts else due or now, now)

    thread = Thread("card", alerts.card)
    alerts, notices = _raise(alerts, briefing.alerts, now)
    writes: list[Write] = [Sticky(thread, _name(notice.hold), notice) for notice in notices]
    if due and due <= now:
        alerts, due = alerts.but(shown=briefing.substance, shown_at=now, outdated=None), None
        writes.append(Describe(thread.id, briefing))
    overdue = tuple(action for action in briefing.actions if now - action.since >= DAY)
    if overdue and facts.reachable and (not alerts.reminded or now - alerts.reminded >= DAY):
        alerts = alerts.but(reminded=now)
        writes.append(Sticky(thread, f"reminder-{now:%Y-%m-%d}", Reminder(now, overdue)))
    return Decision(alerts, tuple(writes), wake=due)


def _absorb(alerts: Alerts, event: Event, now: datetime) -> Alerts:
    match event:
        case WriteEnded(CreateCard(), Done(ref)):
            return alerts.but(card=ref)
        case WriteEnded(CreateCard() | Describe() | Sticky(), Rejected(reason)):
            # The card may have been deleted.
            return alerts.but(card=None, shown="", refusal=Retry.after(alerts.refusal, reason, now))
        case _:
            return alerts


def _is_outdated(alerts: Alerts, briefing: Briefing, now: datetime) -> bool:
    """The waits that it lists are counted in days."""
    aged = bool(briefing.actions) and now - (alerts.shown_at or now) >= DAY
    return aged or alerts.shown != briefing.substance


def _create(alerts: Alerts, facts: AlertFacts, due: datetime, now: datetime) -> Decision[Alerts]:
    """Not while the board is down: the job would wait for that write, and notice nothing more."""
    due = max(due, alerts.refusal.until) if alerts.refusal else due
    if now < due or not facts.reachable:
        return Decision(alerts, wake=due if now < due else None)
    return Decision(alerts, (CreateCard(TITLE, StartHere()),))


def _raise(alerts: Alerts, holds: tuple[Hold, ...], now: datetime) -> tuple[Alerts, list[Alert]]:
    raised = {hold.key: hold for hold in alerts.raised}
    current = {hold.key: _as_raised(hold, raised.get(hold.key, hold)) for hold in holds}
    notices = [Alert(hold) for hold in current.values()]
    notices += [Alert(hold, resolved=now) for key, hold in raised.items() if key not in current]
    return alerts.but(raised=tuple(current.values())), notices


def _as_raised(hold: Hold, earlier: Hold) -> Hold:
    """Figures such as the free space drift by the minute, which is not worth an edit."""
    same = hold.gist == earlier.gist
    return hold.but(since=earlier.since, detail=earlier.detail if same else hold.detail)


def _name(hold: Hold) -> str:
    return "alert-" + sha256(f"{hold.key} {hold.since.timestamp()}".encode()).hexdigest()[:12]

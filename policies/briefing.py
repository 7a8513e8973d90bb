"""What the "Start here" card says: the next actions, the chains, the open alerts and health."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from hashlib import sha256

from policies.actions import Action
from policies.health.findings import Finding
from policies.holds import Hold
from policies.overview import Item, chains, drawing
from policies.value import Value

MOST_ACTIONS = 20
MOST_LINKS = 60
LONGEST_TITLE = 60


class Briefing(Value):
    at: datetime
    actions: tuple[Action, ...] = ()
    omitted: int = 0
    chains: str = ""
    alerts: tuple[Hold, ...] = ()
    health: tuple[Finding, ...] = ()

    @property
    def substance(self) -> str:
        """The same for as long as only time passes, figures drift and holds are renewed."""
        parts = (
            [(a.name, a.subject and a.subject.title, a.who, a.unblocks) for a in self.actions],
            [[type(reason).__name__ for reason in a.reasons] for a in self.actions],
            self.omitted,
            self.chains,
            [(hold.key, hold.gist) for hold in self.alerts],
            [(each.name, each.status) for each in self.health],
        )
        return sha256(ascii(parts).encode()).hexdigest()[:16]


class Reminder(Value):
    at: datetime
    actions: tuple[Action, ...] = ()


def brief(
    items: Sequence[Item],
    actions: Sequence[Action],
    alerts: Iterable[Hold],
    health: Iterable[Finding],
    now: datetime,
) -> Briefing:
    lines = list(_chain_lines(items))
    if len(lines) > MOST_LINKS:
        lines[MOST_LINKS:] = [f"… and {len(lines) - MOST_LINKS} more"]
    shown = tuple(actions[:MOST_ACTIONS])
    omitted = len(actions) - len(shown)
    return Briefing(now, shown, omitted, "\n".join(lines), tuple(alerts), tuple(health))


def _chain_lines(items: Sequence[Item]) -> Iterator[str]:
    links = list(chains(items))
    for lead, link in zip(drawing(links), links, strict=True):
        subject = link.item.subject
        title = " ".join(subject.title.split())
        title = title if len(title) <= LONGEST_TITLE else title[: LONGEST_TITLE - 1] + "…"
        yield f"{lead}{subject.ref} {title} ({link.note})"

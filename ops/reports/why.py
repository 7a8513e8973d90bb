"""`cardcrew why`: what people should do next, then everything that waits."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column
from rich.text import Text

from ops.reports import terminal, words
from ops.reports.snapshot import Snapshot, ranked, snapshots
from ops.reports.terminal import grid, named, one_line, section, text
from policies.actions import Action, span
from policies.overview import Item, Stage, below, chains, drawing, ref

_STAGES = {Stage.APPROVED: "green", Stage.IN_REVIEW: "yellow", Stage.QUESTION: "yellow"}


class Part(NamedTuple):
    """What is told of one project."""

    snapshot: Snapshot
    items: list[Item]

    def concerns(self, action: Action) -> bool:
        if action.subject:
            return any(action.subject in item.subjects for item in self.items)
        return any(hold.key == action.hold.key for item in self.items for hold in item.holds)


def why(config: Path, card: str | None, as_json: bool) -> None:
    all, problems = snapshots(config)
    next = ranked(all)
    if card is None:
        parts = [Part(each, each.waiting) for each in all]
    else:
        parts = [Part(each, below([item])) for each in all if (item := each.find(card))]
        next = [(s, a) for s, a in next if any(p.snapshot is s and p.concerns(a) for p in parts)]
    if as_json:
        waiting = [_item_json(s, item) for s, items in parts for item in items if item.waits]
        terminal.print_json(
            {
                "actions": [action_json(*pair) for pair in next],
                "waiting": waiting,
                "projects": [each.as_json() for each in all],
                "problems": problems,
            }
        )
        return
    several = len(all) > 1
    warnings = [terminal.freshness(each) for each in all if not each.running]
    warnings += map(terminal.problem, problems)
    opening: RenderableType = do_next(next, several)
    if card is not None and not parts:
        unknown = ref(card.removeprefix("#"))
        opening = text(f"{unknown} is not in the worker's care: it is finished, or not in Ai.\n")
    terminal.show(
        Group(*warnings, "") if warnings else Group(),
        opening,
        *(each for part in parts for each in _project(part, several)),
        *(terminal.freshness(each) for each in all if each.running),
    )


def do_next(next: list[tuple[Snapshot, Action]], several: bool, terse: bool = False) -> Group:
    rows = []
    for number, (snapshot, action) in enumerate(next, start=1):
        url, title = snapshot.url(action), action.subject.title if action.subject else ""
        lines = [
            Text.assemble(
                text(action.name, "bold yellow", url),
                text(f": {action.stakes(snapshot.now)}", "bold" if action.unblocks.total else ""),
                text(f" ({snapshot.name})" if several else "", "dim"),
            )
        ]
        if not terse:
            lines += [one_line(text(" ".join(title.split())))] if title else []
            lines += [text(words.plain(action), "dim"), text(url, "dim", url)]
        rows.append((text(f"{number}.", "dim"), Group(*lines)))
    listed = grid(rows, Column(justify="right"), Column(overflow="fold"))
    return section("Do next", listed if rows else text("Nothing waits for a person.", "green"))


def _project(part: Part, several: bool) -> Iterator[RenderableType]:
    snapshot, items = part
    where = f" in {snapshot.name}" if several else ""
    yield section(f"Holds{where}", *(text(words.plain(hold)) for hold in snapshot.holds))
    links = list(chains(below(items)))
    tree = (
        one_line(
            text(lead, "dim"),
            named(link.item.subject),
            text(f" ({link.note})", _STAGES.get(link.item.stage, "dim")),
        )
        for lead, link in zip(drawing(links), links, strict=True)
    )
    yield section(f"Chains{where}", *tree)
    yield section(f"Waiting{where}", *(line for item in items for line in _waits(snapshot, item)))


def _waits(snapshot: Snapshot, item: Item) -> Iterator[RenderableType]:
    card = text(f" (card {item.card.ref})", "dim", item.card.url) if item.card and item.pull else ""
    yield one_line(named(item.subject), card)
    rows = [
        (
            text(wait.on, "yellow" if wait.is_on_people else "dim"),
            text(span(snapshot.now - wait.since), "dim"),
            text(words.plain(wait.blocker)),
        )
        for wait in item.waits
    ]
    columns = Column(width=12), Column(width=10, justify="right"), Column(overflow="fold")
    idle = "The worker is at it." if item.subject.job else "The worker does not have it."
    yield Padding(grid(rows, *columns) if rows else text(idle, "dim"), (0, 0, 0, 2), expand=False)


def action_json(snapshot: Snapshot, action: Action) -> dict[str, Any]:
    return {
        "project": snapshot.name,
        "action": action.name,
        "url": snapshot.url(action),
        "title": action.subject.title if action.subject else "",
        "unblocks": action.unblocks.total,
        "unblocks_approved": action.unblocks.approved,
        "since": action.since,
        "who": action.who,
        "reason": words.plain(action),
    }


def reasons_json(item: Item) -> list[dict[str, Any]]:
    return [
        {
            "blocker": type(wait.blocker).__name__,
            "reason": words.plain(wait.blocker),
            "on": wait.on,
            "since": wait.since,
        }
        for wait in item.waits
    ]


def _item_json(snapshot: Snapshot, item: Item) -> dict[str, Any]:
    return {
        "project": snapshot.name,
        "card": item.card.thread.id if item.card else None,
        "pull": item.pull.thread.id if item.pull else None,
        "title": item.subject.title,
        "url": item.subject.url,
        "reasons": reasons_json(item),
    }

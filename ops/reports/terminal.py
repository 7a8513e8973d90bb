"""What the reports look like. Text is never read as markup."""

import json
import sys
from collections.abc import Iterable
from datetime import datetime

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from ops.reports import words
from ops.reports.snapshot import Snapshot
from policies.overview import Subject

PIPED_WIDTH = 10_000
"""So that no sentence is broken, and grep finds it."""


def console() -> Console:
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def show(*parts: RenderableType) -> None:
    screen = console()
    with screen.capture() as captured:
        screen.print(Group(*parts))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()).rstrip())


def fields(value: object) -> dict[str, object]:
    return {name: each for name, each in vars(value).items() if name != "tag"}


def print_json(value: object, indent: int | None = 2) -> None:
    def simple(other: object) -> object:
        if isinstance(other, datetime):
            return other.isoformat(timespec="seconds")
        return fields(other)

    print(json.dumps(value, default=simple, indent=indent), flush=True)


def text(content: str, style: str = "", url: str = "") -> Text:
    link = Style(link=words.address(url) or None)
    return Text.assemble((words.printable(content), Style.parse(style) + link))


def one_line(*parts: Text | str) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def named(subject: Subject) -> Text:
    title = " ".join(subject.title.split())
    return Text.assemble(text(subject.ref, "bold cyan", subject.url), text(f" {title}".rstrip()))


def grid(rows: Iterable[Iterable[RenderableType]], *columns: Column) -> Table:
    table = Table.grid(*columns, padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    return table


def section(title: str, *parts: RenderableType) -> Group:
    """Nothing at all, without parts."""
    body = Padding(Group(*parts), (0, 0, 0, 2), expand=False)
    return Group(text(title, "bold underline"), body, "") if parts else Group()


def freshness(snapshot: Snapshot) -> Text:
    mark, style = ("●", "green") if snapshot.running else ("■", "bold yellow")
    said = text(snapshot.freshness, "dim" if snapshot.running else style)
    return Text.assemble((mark, style), text(f" {snapshot.name}: ", "bold"), said)


def problem(message: str) -> Text:
    return text(f"✗ {message}", "red")

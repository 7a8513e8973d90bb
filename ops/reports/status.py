"""`cardcrew status`: what the workers are doing right now."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.padding import Padding

from ops.reports import terminal, words
from ops.reports.snapshot import Snapshot, job_ref, ranked, snapshots
from ops.reports.terminal import named, one_line, section, text
from ops.reports.why import action_json, do_next, reasons_json
from policies.errors import SetupError
from policies.health.findings import Status

REFRESH_SECONDS = 1
MOST_ROWS = 5


def status(config: Path, once: bool, as_json: bool) -> None:
    all, problems = snapshots(config)
    console = terminal.console()
    if as_json:
        terminal.print_json({"projects": [_json(each) for each in all], "problems": problems})
    elif once or not console.is_terminal:
        terminal.show(_screen(all, problems))
    else:
        live = Live(_screen(all, problems), console=console, auto_refresh=False)
        with suppress(KeyboardInterrupt), live:
            while True:
                time.sleep(REFRESH_SECONDS)
                try:
                    all, problems = snapshots(config)
                except SetupError as error:  # Such as a settings file in the middle of an edit.
                    all, problems = [], [str(error)]
                live.update(_screen(all, problems), refresh=True)


def _screen(all: list[Snapshot], problems: list[str]) -> Group:
    next = ranked(all)
    more = f"And {len(next) - MOST_ROWS} more. " if len(next) > MOST_ROWS else ""
    return Group(
        *map(terminal.problem, problems),
        *(part for each in all for part in _project(each)),
        do_next(next[:MOST_ROWS], several=len(all) > 1, terse=True),
        text(f"{more}`cardcrew why` gives every reason.", "dim"),
    )


def _project(snapshot: Snapshot) -> Iterator[RenderableType]:
    yield terminal.freshness(snapshot)
    counts = [f"{number} {stage}" for stage, number in _stages(snapshot).items()]
    troubles = [words.plain(hold) for hold in snapshot.holds]
    ailing = (each for each in snapshot.health if each.status is not Status.OK)
    troubles += [
        f"{e.name}: {e.detail}" for e in ailing if not any(e.detail in t for t in troubles)
    ]
    lines = [text(" · ".join(counts) or "Nothing is in its care.")]
    lines += [text(f"▲ {each}", "yellow") for each in troubles]
    yield Padding(Group(*lines), (0, 0, 1, 2), expand=False)
    yield section("Sessions", *_sessions(snapshot))
    yield section("Queue", *_queue(snapshot))


def _sessions(snapshot: Snapshot) -> Iterator[RenderableType]:
    for session in snapshot.sessions:
        about = ", ".join(filter(None, (session.kind, session.agent, session.state(snapshot.now))))
        title = " ".join(session.title.split())
        yield one_line(text(job_ref(session.job), "bold cyan"), text(f" {title}"))
        latest = snapshot.latest(session)
        yield one_line(text(f"  {about}", "green"), text(f"  {latest}".rstrip(), "dim"))


def _queue(snapshot: Snapshot) -> Iterator[RenderableType]:
    queue = snapshot.queue
    for item in queue[:MOST_ROWS]:
        said = words.plain(item.waits[-1].blocker) if item.waits else "Merging now."
        yield one_line(named(item.subject), text(f"  {said}", "dim"))
    if len(queue) > MOST_ROWS:
        yield text(f"And {len(queue) - MOST_ROWS} more.", "dim")


def _stages(snapshot: Snapshot) -> dict[str, int]:
    return dict(Counter(i.stage.value for i in snapshot.items if i.subject.job).most_common())


def _json(snapshot: Snapshot) -> dict[str, Any]:
    return snapshot.as_json() | {
        "work": _stages(snapshot),
        "holds": [
            {"reason": h.reason, "detail": words.plain(h), "since": h.since, "until": h.until}
            for h in snapshot.holds
        ],
        "health": snapshot.health,
        "sessions": [
            {name: getattr(each, name) for name in ("id", "job", "kind", "title", "started")}
            | {"latest": snapshot.latest(each)}
            for each in snapshot.sessions
        ],
        "queue": [
            {"pull": i.subject.thread.id, "url": i.subject.url, "reasons": reasons_json(i)}
            for i in snapshot.queue
        ],
        "actions": [action_json(snapshot, action) for action in snapshot.actions],
    }

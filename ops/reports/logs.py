"""`cardcrew logs`: what the agent said and did, for one card or pull request."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rich.rule import Rule

from ops.reports import terminal
from ops.reports.snapshot import Session, Snapshot, sessions
from ops.reports.sources import Source, source
from ops.reports.terminal import text
from ops.reports.transcript import Kind, Log, Step
from policies.errors import SetupError
from policies.overview import ref

POLL_SECONDS = 0.5
GONE = "Its log is gone: logs are removed once the work is merged or closed."

_LOOKS = {
    Kind.PROMPT: ("» ", "» ", "blue"),
    Kind.THOUGHT: ("  ", "  ", "dim italic"),
    Kind.SAYS: ("", "", ""),
    Kind.TOOL: ("", "  ", "bold cyan"),
    Kind.OUTPUT: ("  │ ", "  │ ", "dim"),
    Kind.ERROR: ("  ! ", "  ! ", "red"),
    Kind.RESULT: ("✓ ", "  ", "green"),
}
"""What goes before the first line and before the others, and the style."""


def logs(config: Path, card: str, follow: bool, as_json: bool) -> None:
    snapshot = Snapshot(source(config))
    jobs = snapshot.jobs_about(card)
    printer = _Printer(snapshot.source, as_json)
    if not snapshot.running and not as_json:
        printer.console.print(terminal.freshness(snapshot), soft_wrap=True)
    with suppress(KeyboardInterrupt):
        if not printer.catch_up(jobs):
            none = f"{ref(card.removeprefix('#'))} has had no session"
            if not follow:
                raise SetupError(f"{none}. Give a card's key, or an open pull request's number.")
            printer.note(f"{none} yet. Waiting for one.")
        while follow:
            time.sleep(POLL_SECONDS)
            printer.catch_up(jobs)


class _Printer:
    def __init__(self, source: Source, as_json: bool) -> None:
        self.console = terminal.console()
        self._source, self._as_json = source, as_json
        self._logs: dict[str, Log] = {}
        self._ended: set[str] = set()
        self._current = ""

    def catch_up(self, jobs: list[str]) -> bool:
        """Print what is new. Tells whether there is any session."""
        with self._source.reading() as db:
            found = list(sessions(self._source, db, jobs)) if db else []
        now = datetime.now(UTC)
        for session in sorted(found, key=lambda each: each.started or each.ended or now):
            if session.id not in self._ended and (session.started or not session.open):
                self._session(session, now)
        return bool(found)

    def note(self, content: str) -> None:
        if not self._as_json:
            self.console.print(text(content, "dim"), soft_wrap=True)

    def _session(self, session: Session, now: datetime) -> None:
        if session.id not in self._logs:
            self._logs[session.id] = Log(session.log, self._source.secrets)
            self._heading(session)
        for step in self._logs[session.id].read():
            self._heading(session)
            self._step(session, step)
        if not session.open:
            self._ended.add(session.id)
            self._heading(session)
            cost = f", ${session.cost_usd:.2f}" if session.cost_usd else ""
            gone = f" {GONE}" if session.started and not session.log.exists() else ""
            self.note(f"{session.state(now).capitalize()}{cost}.{gone}\n")

    def _heading(self, session: Session) -> None:
        """Whenever the output turns to another session: several may run at once."""
        if session.id != self._current and not self._as_json:
            start = f"{session.started.astimezone():%Y-%m-%d %H:%M}" if session.started else ""
            about = " · ".join(filter(None, (session.id, session.kind, session.agent, start)))
            rule = Rule(text(about, "bold"), style="dim", align="left")
            self.console.print(rule, width=min(self.console.width, 100))
        self._current = session.id

    def _step(self, session: Session, step: Step) -> None:
        if self._as_json:
            terminal.print_json({"session": session.id, **step._asdict()}, indent=None)
            return
        first, rest, style = _LOOKS[step.kind]
        shown = first + f"\n{rest}".join(step.brief.splitlines())
        self.console.print(text(shown, style), soft_wrap=True)

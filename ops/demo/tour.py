"""`cardcrew demo`: it plays the person's part, and says what happens."""

import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.markdown import Markdown
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text

from ops.demo import sample, tools
from ops.demo.ci import Runner
from ops.demo.gitea import BOT_SCOPES, Gitea
from ops.demo.model import ScriptedModel
from ops.demo.people import Desk
from ops.demo.processes import wait_for
from ops.demo.worker import WorkerProcess
from policies.errors import SetupError

T = TypeVar("T")

BOT = "crew"
_KEYS = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
_CONNECTION = re.compile(r"ANTHROPIC_BASE_URL|SSL_CERT_\w+|(https?|all)_proxy", re.IGNORECASE)
_NOT_SHOWN = re.compile(r"<!--.*?-->|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_VOICES = {"demo": "dim", "you": "bold cyan", "worker": "bold green", "CI": "bold yellow"}

console = Console(highlight=False)


class _Stalled(Exception):
    pass


def tour(live: bool) -> int:
    """Returns the exit status."""
    if live and not any(os.environ.get(name) for name in _KEYS):
        raise SetupError("--live needs your model key. Set ANTHROPIC_API_KEY.")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    model = (
        "The model is real, and billed to your key."
        if live
        else "The model is a script: no key is used, and nothing here thinks. Try --live for that."
    )
    real = "Gitea, the worker, Claude Code, its sandbox and the sample's tests are all real."
    console.print(Panel(f"{real}\n{model}", title="cardcrew demo", expand=False))
    merged = False
    try:
        with ExitStack() as stack:
            story = _set_up(stack, live)
            story.play()
            merged = True
            if sys.stdin.isatty() and console.is_terminal:
                story.hand_over()
    except KeyboardInterrupt:
        _say("demo", "Stopped. Nothing is left running.")
    except _Stalled as stalled:
        console.print(Text(f"The tour stalled. {stalled}"))
    return 0 if merged else 1


def _set_up(stack: ExitStack, live: bool) -> "_Story":
    if not tools.are_installed():
        _say("demo", f"Installing Gitea and bubblewrap from conda-forge in {tools.tools_folder()}.")
    path = tools.install()
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cardcrew-demo-")))
    gitea = stack.enter_context(Gitea(folder / "gitea", path))
    person = gitea.person("you")
    repo = person.create_repo("shop")
    you = Desk(person, repo, person.create_board(repo))
    bot = you.invite(gitea.person(BOT, BOT_SCOPES))
    you.commit("main", sample.FILES, "Add the shop")
    _say("demo", f"Gitea is up, with a small shop project and its board: {gitea.url}{you.board}")
    if live:
        env = {
            k: v for k, v in os.environ.items() if v and (k in _KEYS or _CONNECTION.fullmatch(k))
        }
        env["NO_PROXY"] = "127.0.0.1"
    else:
        model = stack.enter_context(ScriptedModel(sample.script))
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
    worker = stack.enter_context(WorkerProcess(folder / "worker", bot, path, env))
    worker.start()
    stack.enter_context(Runner(you, folder / "ci", shutil.which("bwrap", path=path) or "bwrap"))
    _say("demo", "The worker is watching the board.")
    return _Story(you, worker, patience=1200 if live else 120)


@dataclass
class _Story:
    you: Desk
    worker: WorkerProcess
    patience: float

    def play(self) -> None:
        you, started = self.you, time.monotonic()
        card = you.add_card(sample.TITLE, sample.BODY, "Ai")
        _say("you", f"Drag card #{card}, “{sample.TITLE}”, into Ai.")
        self._until("the worker to take the card", lambda: you.column_of(card) != "Ai")
        _say("worker", "Takes it, and starts Claude Code in a sandbox without network or keys.")
        if self._outcome(card, 0) == "Questions":
            _say("worker", "Has a question, and moves the card to Questions.", self._said(card)[-1])
            you.comment(card, sample.ANSWER)
            _say("you", f"Reply: “{sample.ANSWER}”")
            self._outcome(card, 1)
        if not you.pulls():
            raise _Stalled(f"No pull request came. The worker's last word: {self._said(card)[-1]}")
        pull = you.pulls()[0]["number"]
        _say("worker", "Opens a pull request, and moves the card to Testing.", self._said(card)[-1])
        self._ci(pull)
        self._until("the status", lambda: _waits_only_for_review(self._said(pull)))
        _say("worker", "Says what the pull request waits for.", self._said(pull)[0])

        earlier = len(self._said(pull))
        you.review(pull, "REQUEST_CHANGES", sample.REVIEW)
        _say("you", f"Request changes: “{sample.REVIEW}”")
        answer = self._until("the review round", lambda: self._said(pull)[earlier:])
        _say("worker", "Resumes the same session, and answers.", answer[-1])
        self._ci(pull)
        you.review(pull)
        _say("you", "Approve.")
        self._until("the merge", lambda: you.column_of(card) == "Done")
        took = time.monotonic() - started
        _say(
            "worker", f"Merged #{pull}, closed the card and moved it to Done. All in {took:.0f} s."
        )

    def hand_over(self) -> None:
        for title, body in sample.SPARE_CARDS.items():
            self.you.add_card(title, body, "To Do")
        person = self.you.person
        invitation = (
            f"Board     {person.url}{self.you.board}\nLogin     {person.name}\n"
            f"Password  {person.password}\n\nDrag a card into Ai. Ctrl-C ends the demo."
        )
        console.print(Panel(Text(invitation), title="Your turn", expand=False))
        shown = len(self.worker.log)
        while True:
            time.sleep(0.5)
            log = self.worker.log
            console.print(Text(log[shown:], "dim"), end="")
            shown = len(log)

    def _said(self, number: int) -> list[str]:
        return self.you.comments(number, by=BOT)

    def _outcome(self, card: int, earlier: int) -> str | None:
        self._until("the session", lambda: self._said(card)[earlier:])
        self._until("the move", lambda: self.you.column_of(card) in ("Questions", "Testing"))
        return self.you.column_of(card)

    def _ci(self, pull: int) -> None:
        def passed() -> str | None:
            head: str = self.you.pull(pull)["head"]["sha"]
            green = self.you.call("GET", f"/commits/{head}/status")["state"] == "success"
            return head if green else None

        _say("CI", f"Ran test.sh on {self._until('CI to pass', passed)[:10]}: passed.")

    def _until(self, what: str, check: Callable[[], T | None]) -> T:
        def checked() -> T | None:
            if self.worker.process and self.worker.process.poll() is not None:
                raise TimeoutError
            if paused := re.search(r"on='the operator' reason=(.*paused.*)", self.worker.log):
                raise _Stalled(paused[1])
            return check()

        try:
            with console.status(f"Waiting for {what}"):
                return wait_for(checked, self.patience, every=0.1)
        except TimeoutError:
            raise _Stalled(f"It waited for {what}. The log:\n{self.worker.log[-3000:]}") from None


def _waits_only_for_review(comments: list[str]) -> bool:
    return any(
        re.findall(r"\| (a reviewer|CI|the worker) \|", c) == ["a reviewer"] for c in comments
    )


def _say(who: str, what: str, comment: str = "") -> None:
    console.print(Text.assemble((f"{who:>7}  ", _VOICES[who]), what), soft_wrap=True)
    if comment:
        quoted = Panel(Markdown(_NOT_SHOWN.sub("", comment)), border_style="dim", width=90)
        console.print(Padding(quoted, (0, 0, 0, 9)))

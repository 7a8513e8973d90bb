"""A plain command in the place of an agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from policies.result import Outcome, Result
from policies.sessions import Cause, Failed, Finished
from runner.engines.protocol import Command, Order, Progress, Prompt

LAST_OUTPUT = 4000
_END = "\x1ecardcrew: exit status "
_SCRIPT = f'sh -c "$1" </dev/null 2>&1; printf "\\n{_END}%d\\n" $?'


@dataclass(frozen=True)
class Shell:
    command: str

    name = "shell"
    account = ""
    model_route = None
    transcript_paths = ()
    version_command = ("sh", "-c", "true")
    shakes_hands = False

    @property
    def tools(self) -> Mapping[str, Path]:
        return {}

    @property
    def key_trial(self) -> tuple[str, Mapping[str, str], Mapping[str, object]]:
        return "", {}, {}

    def launch(self, order: Order) -> Command:
        return Command(["sh", "-c", _SCRIPT, "sh", self.command], {})

    def encode(self, id: str, prompt: Prompt, progress: Progress) -> bytes:
        return b""

    def parse(self, line: bytes, progress: Progress, now: datetime) -> None:
        text, output = line[-4 * LAST_OUTPUT :].decode(errors="replace"), progress.said.strip()
        if text == f"{_END}0":
            result = Result(outcome=Outcome.ANSWER, title="The command succeeded", message=output)
            progress.ending = Finished(result)
        elif text.startswith(_END):
            status = text.removeprefix(_END)[:10]
            progress.ending = Failed(Cause.ERROR, f"{output}\nExit status {status}".strip())
        else:
            progress.said = f"{progress.said}{text}\n"[-LAST_OUTPUT:]

"""A session's log as steps that a person can read, whichever engine wrote it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from runner.engines import provider
from runner.environment import Secrets

MOST_LINES = 12
MOST_CHARACTERS = 2000

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1e")


class Kind(StrEnum):
    PROMPT = "prompt"
    THOUGHT = "thought"
    SAYS = "says"
    TOOL = "tool"
    OUTPUT = "output"
    ERROR = "error"
    RESULT = "result"


class Step(NamedTuple):
    kind: Kind
    text: str

    @property
    def brief(self) -> str:
        """The agent's own words are whole. Of all else, the start and the end."""
        if self.kind in (Kind.SAYS, Kind.RESULT):
            return self.text
        lines, half = self.text.splitlines(), MOST_LINES // 2
        if len(lines) > MOST_LINES + 1:
            lines[half:-half] = [f"… {len(lines) - MOST_LINES} more lines …"]
        text = "\n".join(lines)
        return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + " …"


class Log:
    """A new worker writes a log again from its start, so an offset stays good."""

    def __init__(self, path: Path, secrets: Secrets) -> None:
        self._path, self._secrets, self._offset = path, secrets, 0

    def skip_to_last(self, size: int) -> bool:
        """To the first whole line within that many bytes of the end. Tells if any were skipped."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            if (start := file.seek(0, 2) - size) > 0:
                file.seek(start)
                self._offset = start + len(file.readline())
        return self._offset > 0

    def read(self) -> Iterator[Step]:
        """The steps of the whole lines that were added since the last call."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                for kind, text in steps(line):
                    yield Step(kind, self._secrets.redact(text))


def steps(line: bytes) -> list[Step]:
    """The agent can write to its log too, so a line may have any shape."""
    event, found = provider.event(line), [Step(Kind.OUTPUT, line.decode(errors="replace"))]
    if event and event.keys() & {"type", "method", "id"}:
        with suppress(RecursionError):
            found = [*_claude(event), *_codex(event)]
    plain = (
        (kind, _ESCAPE.sub("", text).encode(errors="replace").decode()) for kind, text in found
    )
    return [Step(kind, text.strip("\n")) for kind, text in plain if text.strip()]


def _claude(event: dict[str, Any]) -> Iterator[Step]:
    match event:
        case {"type": "assistant", "error": str(), "message": {"content": content}}:
            yield Step(Kind.ERROR, _text(content))
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            yield from filter(None, map(_claude_block, blocks))
        case {"type": "user", "isReplay": True, "message": {"content": content}}:
            yield Step(Kind.PROMPT, _text(content))
        case {"type": "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                if isinstance(block, dict) and block.get("type") == "tool_result":
                    text = _text(block.get("content"))
                    if not text.startswith("Structured output provided"):
                        yield Step(Kind.ERROR if block.get("is_error") else Kind.OUTPUT, text)
        case {"type": "result", "structured_output": dict(result)}:
            yield _result(result)
        case {"type": "result", "errors": list(errors)}:
            yield Step(Kind.ERROR, "\n".join(map(str, errors)))
        case {"type": "system", "subtype": "api_retry"}:
            yield Step(Kind.ERROR, f"The model's provider is asked again: {event.get('error')}")
        case _:
            pass


def _claude_block(block: object) -> Step | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return Step(Kind.SAYS, text)
        case {"type": "thinking", "thinking": str(text)}:
            return Step(Kind.THOUGHT, text)
        case {"type": "tool_use", "name": "StructuredOutput"}:
            return None  # It comes again as the result, once it is accepted.
        case {"type": "tool_use", "input": {"command": str(command)}}:
            return Step(Kind.TOOL, f"$ {command}")
        case {"type": "tool_use", "name": str(name), "input": {"file_path": str(path)}}:
            return Step(Kind.TOOL, f"{name} {path}")
        case {"type": "tool_use", "name": str(name), "input": given}:
            return Step(Kind.TOOL, f"{name} {json.dumps(given, ensure_ascii=False)}")
        case _:
            return None


def _codex(event: dict[str, Any]) -> Iterator[Step]:
    match event:
        case {"method": "item/started", "params": {"item": {"command": str(command)}}}:
            yield Step(Kind.TOOL, f"$ {command}")
        case {"method": "item/completed", "params": {"item": item}}:
            yield from filter(None, [_codex_item(item)])
        case {"method": "error", "params": {"error": {"message": str(text)}}} | {
            "id": _,
            "error": {"message": str(text)},
        }:
            yield Step(Kind.ERROR, text)
        case _:
            pass


def _codex_item(item: object) -> Step | None:
    match item:
        case {"type": "userMessage", "content": content}:
            return Step(Kind.PROMPT, _text(content))
        case {"type": "reasoning", "summary": list(summary)}:
            return Step(Kind.THOUGHT, "\n".join(map(str, summary)))
        case {"type": "agentMessage", "text": str(text)}:
            return _message(text)
        case {"type": "commandExecution", "aggregatedOutput": output, "exitCode": code}:
            said = _text(output)
            return (
                Step(Kind.ERROR, f"Exit code {code}\n{said}") if code else Step(Kind.OUTPUT, said)
            )
        case {"type": "fileChange", "changes": list(changes)}:
            paths = (str(each.get("path")) for each in changes if isinstance(each, dict))
            return Step(Kind.TOOL, f"Edit {', '.join(paths)}")
        case {"type": "webSearch", "query": str(query)}:
            return Step(Kind.TOOL, f"Search the web for {query}")
        case _:
            return None


def _message(text: str) -> Step:
    result = provider.event(text.strip().encode(errors="replace"))
    return Step(Kind.SAYS, text) if result is None else _result(result)


def _result(result: dict[str, Any]) -> Step:
    match result:
        case {"outcome": str(outcome), "title": str(title), "message": str(message)}:
            advice = result.get("recommendation")
            advice = f"\nRecommendation: {advice}" if advice else ""
            return Step(Kind.RESULT, f"{outcome.replace('_', ' ')}: {title}\n{message}{advice}")
        case _:
            return Step(Kind.RESULT, json.dumps(result, indent=2, ensure_ascii=False))


def _text(content: object) -> str:
    """Of a message, which is text or a list of blocks."""
    if not isinstance(content, list):
        return str(content or "")
    blocks = (block for block in content if isinstance(block, dict))
    return "\n".join(str(block.get("text", f"[{block.get('type')}]")) for block in blocks)

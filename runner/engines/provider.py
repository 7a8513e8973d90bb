"""What the engines share: an account, a binary from a package, and distrust of their JSON."""

import importlib.util
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from policies.errors import Missing
from policies.sessions import Cause, Ending, Failed, Finished
from policies.spending import Tokens
from runner.engines.protocol import Progress

Json = dict[str, Any]

STAND_IN_KEY = "added-by-the-gateway"
EVIDENCE_LIMIT = 2000
PART_LIMIT = 1_000_000
"""Brackets and commas in one piece of JSON. Each can become an object in the worker's memory."""
LONGEST_WINDOW = timedelta(days=8)
"""A limit that is said to last longer is tried again then. The agent can forge such a line."""


@dataclass(frozen=True)
class Provider:
    binary: Path
    upstream: str
    key: str = field(repr=False)
    window_share: float = 0.8
    web_search: bool = False

    @property
    def account(self) -> str:
        return sha256(f"{self.upstream} {self.key}".encode()).hexdigest()[:16]


def packaged(package: str, path: str, fix: str) -> Path:
    """The package is only the source of a pinned binary, and is never imported."""
    found = importlib.util.find_spec(package)
    if not (found and found.origin and (binary := Path(found.origin).parent / path).exists()):
        raise Missing(fix)
    return binary


def any_shape() -> suppress:
    """The agent can write to its engine's output too, so a line may hold anything."""
    return suppress(
        ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError, RecursionError
    )


def is_intricate(text: bytes) -> bool:
    return len(text) > PART_LIMIT and sum(map(text.count, (b"{", b"[", b","))) > PART_LIMIT


def event(line: bytes) -> Any:
    """None if the line holds none."""
    if line.startswith(b"{") and not is_intricate(line):
        with suppress(ValueError, RecursionError):
            return json.loads(line)
    return None


def word(name: str) -> str:
    """For a name that will be stored, or put on a command line."""
    if not re.fullmatch(r"[\w.-]{1,100}", name, re.ASCII):
        raise ValueError
    return name


def reset(timestamp: Any, now: datetime) -> datetime:
    return min(datetime.fromtimestamp(timestamp, UTC), now + LONGEST_WINDOW)


def whole(value: Any) -> Any:
    """JSON can spell half a character, which no file or service would take."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def counted(input: Any, cached: Any, output: Any) -> Tokens:
    return Tokens(*(min(max(0, int(count)), 10**10) for count in (input, cached, output)))


def finished(output: object, progress: Progress, said: str) -> Ending:
    try:
        return Finished(progress.result_model.model_validate(output))
    except ValidationError:
        return Failed(Cause.NO_RESULT, said[:EVIDENCE_LIMIT])


@dataclass(frozen=True)
class Guard:
    """Only plain model calls pass. The provider could otherwise fetch any address for the agent."""

    paths: Collection[str]
    barred_keys: Collection[str]
    passes_tool: Callable[[str], bool]
    fetches: Callable[[Json], bool]
    """Whether this object, anywhere in a request, names something that lies elsewhere."""

    def __call__(self, method: str, path: str, body: bytes) -> str | None:
        if method != "POST" or path not in self.paths:
            return "The gateway passes only calls to the model."
        if is_intricate(body):
            return f"The request has more than {PART_LIMIT:,} brackets and commas."
        barred = False

        def inspect(pairs: list[tuple[str, Any]]) -> Json:
            nonlocal barred
            each = dict(pairs)
            barred |= len(each) < len(pairs)  # The provider might read the other duplicate.
            barred |= self.fetches(each)
            if isinstance(tools := each.get("tools"), list):
                kinds = (tool.get("type", "custom") for tool in tools if isinstance(tool, dict))
                barred |= not all(map(self.passes_tool, kinds))
            return each

        try:
            request = json.loads(body, object_pairs_hook=inspect)
            barred |= any(request.get(key) not in (None, False) for key in self.barred_keys)
        except (ValueError, TypeError, AttributeError, RecursionError):
            return "The gateway cannot read this request."
        return "The gateway does not let the provider fetch or run anything." if barred else None

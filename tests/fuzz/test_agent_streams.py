"""The agent can write to its engine's output, so a line may hold anything."""

import json
import math
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from ops.reports.transcript import Kind, steps
from policies.holds import Hold, Reason
from policies.sessions import Ending, Finished
from policies.spending import UNKNOWN_PRICE
from runner.engines.claude import Claude
from runner.engines.codex import Codex
from runner.engines.protocol import Progress
from tests.fuzz.mutating import SAMPLES, changed, places, spoilt_bytes, spoilt_json

RECORDED_AT = datetime(2027, 1, 2, 15, tzinfo=UTC)
ENGINES = {kind.name: kind(Path(), "http://model.test", "key") for kind in (Claude, Codex)}
LOGS = {path.stem: path.read_bytes().splitlines() for path in sorted(SAMPLES.glob("*.jsonl"))}
STORED = TypeAdapter(tuple[Ending | None, Ending | None, list[Hold]])


def read(name, lines):
    progress = Progress()
    for line in lines:
        ENGINES[name.partition("-")[0]].parse(line, progress, RECORDED_AT)
    return progress


def check(name, n, line):
    """With this line in the place of the log's own, all that is read is still fit for use."""
    lines = LOGS[name]
    progress = read(name, [*lines[:n], line, *lines[n + 1 :]])

    kept = progress.ending, progress.stalled, list(progress.holds.values())
    assert STORED.validate_json(STORED.dump_json(kept)) == kept
    assert all(hold.until < RECORDED_AT + timedelta(days=9) for hold in progress.holds.values())
    assert 0 <= progress.cost_usd(UNKNOWN_PRICE) < math.inf
    assert 0 <= progress.tokens.input < 2**63
    # It goes on the next session's command line.
    assert (id := progress.conversation or "").isprintable()
    assert len(id) < 200
    assert "question" in name or not isinstance(progress.ending, Finished)
    for step in steps(line):
        assert step.text.encode().strip()
        assert "\x1b[2J" not in step.brief
    return progress


@pytest.mark.parametrize("engine", ENGINES)
def test_samples_are_read_as_they_ended(engine):
    asked, limited = (read(engine, LOGS[f"{engine}-{end}"]) for end in ("question", "limited"))

    assert asked.ending.result.options == ("Red", "Blue")
    assert limited.ending.hold.reason is Reason.USAGE_LIMIT
    shown = [step.kind for line in LOGS[f"{engine}-question"] for step in steps(line)]
    assert shown == [Kind.PROMPT, Kind.TOOL, Kind.OUTPUT, Kind.RESULT]


@given(st.sampled_from([(name, n) for name in LOGS for n in range(len(LOGS[name]))]), st.data())
def test_spoilt_line_leaves_only_usable_values(place, data):
    name, n = place
    line = LOGS[name][n]
    reshaped = spoilt_json(json.loads(line)).map(lambda event: json.dumps(event).encode())

    check(name, n, data.draw(reshaped | spoilt_bytes(line) | st.binary()))


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("claude-question", "session_id", "a\0b"),
        ("codex-question", "id", "a\0b"),
        ("claude-limited", "resetsAt", 10**11),
        ("codex-limited", "resetsAt", 10**11),
        ("claude-question", "unifiedWindows", {"\ud800": {"utilization": 1, "resetsAt": 1}}),
    ],
)
def test_value_that_would_outlast_the_session(name, key, value):
    events = list(map(json.loads, LOGS[name]))
    limit = {"type": "rate_limit_event", "rate_limit_info": {"unifiedWindows": {}}}
    spoilt = [
        (n, json.dumps(changed(event, path, value)).encode())
        for n, event in enumerate([*events, limit])
        for path in places(event)
        if path[-1] == key
    ]

    assert [check(name, n, line) for n, line in spoilt]


@pytest.mark.parametrize("info", [[], {}, {"a": 1, "b": 2}, {"new": "kind"}, {"a": {"b": []}}])
def test_codex_turn_ends_on_a_kind_of_error_that_is_not_known(info):
    last = json.loads(LOGS["codex-limited"][-1])
    line = json.dumps(changed(last, ("params", "turn", "error", "codexErrorInfo"), info))

    assert read("codex", [line.encode()]).ending


@pytest.mark.parametrize("depth", [*range(850, 1000, 30), 100_000])
def test_result_that_is_nested_without_end(depth):
    line = b'{"type": "result", "structured_output": {"a": ' + b"[" * depth + b"]" * depth + b"}}"

    check("claude-limited", len(LOGS["claude-limited"]), line)

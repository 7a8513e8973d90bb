"""The stream reader alone. The end-to-end tests drive the real binary."""

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from policies.sessions import Ending
from runner.engines.claude import Claude
from runner.engines.protocol import Progress
from tests.rigs.values import NOW

ENGINE = Claude(Path(), "http://model", "key")
KEYS = st.sampled_from(
    [
        *("type", "subtype", "session_id", "isReplay", "uuid", "error", "result", "errors"),
        *("rate_limit_info", "status", "resetsAt", "unifiedWindows", "utilization"),
        *("terminal_reason", "structured_output", "model_usage_since_last_result"),
    ]
)
WORDS = st.sampled_from(["init", "rejected", "api_error", "rate_limit", "\ud800"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)
TYPES = st.sampled_from(["system", "user", "assistant", "rate_limit_event", "result"])


@given(TYPES, st.dictionaries(KEYS, VALUES), st.binary())
def test_no_line_can_break_the_reader_or_pass_for_a_result(kind, event, noise):
    progress = Progress()

    for line in (json.dumps(event | {"type": kind}).encode(), noise):
        ENGINE.parse(line, progress, NOW)

    assert type(progress.ending).__name__ != "Finished"
    TypeAdapter(Ending | None).dump_json(progress.ending)


def test_half_a_character_in_a_result_is_replaced():
    output = {"outcome": "answer", "title": "T", "message": "M", "options": ["a\ud83d"]}
    progress = Progress()

    ENGINE.parse(
        json.dumps({"type": "result", "structured_output": output}).encode(), progress, NOW
    )

    assert progress.ending.result.options == ("a?",)

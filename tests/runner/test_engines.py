"""The adapters alone. The contract suite drives the real programs."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from policies.holds import Reason
from policies.result import Result
from policies.review.results import Findings, Preflight
from policies.sessions import Ending
from runner.engines.claude import Claude
from runner.engines.codex import Codex
from runner.engines.protocol import Progress, Prompt
from tests.rigs.values import NOW

CLAUDE, CODEX = Claude(Path(), "http://model", "key"), Codex(Path(), "http://model", "key")
KEYS = st.sampled_from(
    [
        *("type", "subtype", "session_id", "isReplay", "uuid", "error", "result", "errors"),
        *("rate_limit_info", "status", "resetsAt", "unifiedWindows", "utilization"),
        *("terminal_reason", "structured_output", "model_usage_since_last_result", "message"),
        *("id", "turn", "item", "codexErrorInfo", "tokenUsage", "last", "rateLimits", "primary"),
    ]
)
WORDS = st.sampled_from(["init", "rejected", "api_error", "rate_limit", "completed", "\ud800"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)
TYPES = st.sampled_from(["system", "user", "assistant", "rate_limit_event", "result"])
METHODS = st.sampled_from(
    ["turn/completed", "thread/tokenUsage/updated", "account/rateLimits/updated", "item/started"]
)


def read(engine, *events):
    progress = Progress(heard={"first"})
    for event in events:
        engine.parse(
            event if isinstance(event, bytes) else json.dumps(event).encode(), progress, NOW
        )
    return progress


@given(TYPES, METHODS, st.dictionaries(KEYS, VALUES), st.binary())
def test_no_line_can_break_the_reader_or_pass_for_a_result(kind, method, event, noise):
    for progress in (
        read(CLAUDE, event | {"type": kind}, noise),
        read(CODEX, event, {"method": method, "params": event}, noise),
    ):
        assert type(progress.ending).__name__ != "Finished"
        TypeAdapter(Ending | None).dump_json(progress.ending)


def test_half_a_character_in_a_result_is_replaced():
    output = {"outcome": "answer", "title": "T", "message": "M", "options": ["a\ud83d"]}
    item = {"type": "agentMessage", "text": json.dumps(output)}

    by_claude = read(CLAUDE, {"type": "result", "structured_output": output})
    by_codex = read(
        CODEX,
        {"method": "item/completed", "params": {"item": item}},
        {"method": "turn/completed", "params": {"turn": {"status": "completed"}}},
    )

    assert by_claude.ending.result.options == by_codex.ending.result.options == ("a?",)


def test_codex_tells_a_used_up_window_from_a_nearly_full_one():
    limits = {
        "primary": {"usedPercent": 85, "resetsAt": 1000},
        "secondary": {"usedPercent": 100, "resetsAt": 9000},
    }

    progress = read(
        CODEX, {"method": "account/rateLimits/updated", "params": {"rateLimits": limits}}
    )

    assert {hold.reason: hold.until.timestamp() for hold in progress.holds.values()} == {
        Reason.WINDOW_SHARE: 1000,
        Reason.USAGE_LIMIT: 9000,
    }


@pytest.mark.parametrize("model", [Result, Preflight, Findings])
def test_codex_gets_schemas_in_openais_strict_form(model):
    objects = []
    line = CODEX.encode("id", Prompt("Hi"), Progress(model))

    json.loads(line, object_hook=lambda each: objects.append(each) or each)

    shapes = [each for each in objects if each.get("type") == "object"]
    assert list(shapes[-1]["properties"]) == list(model.model_fields)
    assert all(each["required"] == list(each["properties"]) for each in shapes)
    assert all(each["additionalProperties"] is False for each in shapes)
    assert not any(each.keys() & {"$ref", "$defs", "default"} for each in objects)


def said(**part):
    return {"input": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        (said(type="input_image", image_url="data:image/png;base64,AA"), True),
        ({"tools": [{"type": "namespace", "tools": [{"type": "function"}]}]}, True),
        (said(type="input_image", image_url="https://example.test/a.png"), False),
        (said(type="input_file", file_url="https://example.test/a.pdf"), False),
        (said(type="input_file", file_id="file-1"), False),
        ({"tools": [{"type": "web_search"}]}, False),
        ({"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, False),
        ({"input": [{"type": "item_reference", "id": "1"}]}, False),
        ({"previous_response_id": "resp_1"}, False),
        ([], False),
    ],
)
def test_codex_route_passes_only_plain_calls(body, passes):
    refusal = CODEX.model_route.refusal

    assert (refusal("POST", "/responses", json.dumps(body).encode()) is None) == passes
    assert refusal("POST", "/alpha/search", b"{}")
    assert refusal("GET", "/responses", b"{}")


@pytest.mark.parametrize(
    ("engine", "path", "search", "other"),
    [
        (Claude, "/v1/messages", "web_search_20250305", "code_execution_20250825"),
        (Codex, "/responses", "web_search", "mcp"),
    ],
)
def test_setting_lets_only_web_search_through(engine, path, search, other):
    def refused(tool, allowed):
        route = engine(Path(), "http://model", "key", web_search=allowed).model_route
        return bool(route.refusal("POST", path, json.dumps({"tools": [{"type": tool}]}).encode()))

    assert (refused(search, False), refused(search, True), refused(other, True)) == (
        True,
        False,
        True,
    )

"""What an agent puts out or spends past a limit is refused as it comes, with the limit's name."""

import asyncio
import itertools
import json
from types import SimpleNamespace

import pytest

from policies.errors import Refused
from policies.spending import Tokens
from runner.engines import provider
from runner.engines.claude import Claude
from runner.engines.protocol import Progress
from runner.git import intake
from runner.sessions import output
from runner.sessions.meter import Meter

pytestmark = pytest.mark.anyio
REPLAY = b'{"type": "user", "isReplay": true, "uuid": "%d"}\n'


@pytest.mark.parametrize(
    ("chunk", "named"),
    [
        (lambda n: bytes(2**16), "1 MiB in one line"),
        (lambda n: bytes(2**16) + b"\n", "2 MiB"),
        (lambda n: b"y\n" * 1000, "20,000 lines"),
        (lambda n: REPLAY % n, "10,000 messages"),
    ],
)
async def test_endless_output_is_cut_off(chunk, named, tmp_path, monkeypatch):
    for name, value in {"LINE_LIMIT": 2**20, "OUTPUT_LIMIT": 2**21, "LINES": 20_000}.items():
        monkeypatch.setattr(output, name, value)

    async def read():
        for n in itertools.count():
            yield chunk(n)

    reader = output.Output(Claude(tmp_path, "", ""), Progress(), asyncio.Event())
    with pytest.raises(Refused, match=f"limit of {named}"):
        await reader.follow(SimpleNamespace(read=read), tmp_path / "log")

    assert (tmp_path / "log").stat().st_size < 2**21 + 2**17


def test_json_that_would_swell_in_memory_is_not_parsed(tmp_path):
    swelling = b'{"a": [' + b'"ab",' * provider.PART_LIMIT + b"0]}"

    assert provider.event(swelling) is None
    assert "commas" in Claude(tmp_path, "", "").model_route.refusal(
        "POST", "/v1/messages", swelling
    )


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo 2 >a; yes | head -c 200000 | git commit -qaF -", "A commit message"),
        ("mkdir .ci; yes | head -c 200000 >.ci/run; add b 1", "guarded paths"),
    ],
)
async def test_text_in_commits_that_is_too_long(scene, script, named):
    with pytest.raises(Refused, match=f"{named} is longer than"):
        await scene.take(script)


async def test_too_many_commits(scene, monkeypatch):
    monkeypatch.setattr(intake, "COMMIT_LIMIT", 2)

    with pytest.raises(Refused, match="more than 2 new commits"):
        await scene.take("add b 1; add c 1; add d 1")


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_meter_counts_each_reply_once_however_it_is_cut(size):
    first = {"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 400}
    anthropic = [
        {"message": {"usage": first | {"output_tokens": 1}}},
        {"delta": {"text": '"output_tokens": 999999'}},
        {"usage": first | {"output_tokens": 150}},
    ]
    details = {"input_tokens_details": {"cached_tokens": 5000}}
    openai = [{"usage": {"input_tokens": 7000, "output_tokens": 30} | details}]
    meter = Meter(lambda: None)

    for events in (anthropic, openai, [{"input_tokens": 123_456}]):
        overhear, reply = meter.call(200), "\n\n".join(map(json.dumps, events)).encode()
        for start in range(0, len(reply), size):
            overhear(reply[start : start + size])

    assert meter.tokens == Tokens(input=2030, cached=5400, output=180)

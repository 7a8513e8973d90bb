"""Any bytes on the gateway's socket. Nothing is resolved or connected: it is only noted."""

import asyncio
import json
import re
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from containers import gateway
from containers.hosts import HostRule
from containers.route import SOCKET_NAME
from runner.engines.claude import Claude
from runner.engines.codex import Codex
from tests.fuzz.mutating import changed, made_of, places, spoilt_bytes, spoilt_json

KEY = "the-real-key"
CLAUDE, CODEX = (kind(Path(), "https://model.test", KEY).model_route for kind in (Claude, Codex))
RULE = HostRule(named=["db.test:5432"], learned=["*.pkg.test"], never=["git.pkg.test"])
CALL = {
    "model": "m",
    "tools": [{"name": "Bash", "input_schema": {"type": "object"}}],
    "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
}


def request(method, target, body=b""):
    head = f"{method} {target} HTTP/1.1\r\nHost: a.test\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


PLAIN = [
    request("POST", "/v1/messages?beta=true", json.dumps(CALL).encode()),
    request("GET", "http://a.pkg.test/simple"),
    request("CONNECT", "db.test:5432"),
]
PIECES = (
    "/",
    "..",
    "%2e",
    "%2f",
    "?",
    "#",
    "@",
    ":",
    "\\",
    ".",
    "[",
    "]",
    "*",
    "80",
    "5432",
    "::1",
)
NAMES = ("other.test", "git.pkg.test", "a.pkg.test", "A.PKG.TEST", "db.test", "xn--", "files")
STARTS = ("", "/v1/messages", "http://", "http://a.pkg.test", "https://", "//", "a.pkg.test:443")
TARGETS = st.tuples(st.sampled_from(STARTS), made_of(*PIECES, *NAMES, most=5)).map("".join)
FRAMING = (b"\r\n", b"Transfer-Encoding: chunked\r\n", b"Expect: 100-continue\r\n", b"\xff", *PLAIN)
REQUESTS = st.one_of(
    st.builds(request, st.sampled_from(["POST", "GET", "CONNECT"]), TARGETS, st.just(b"{}")),
    st.sampled_from(PLAIN).flatmap(spoilt_bytes),
    st.sampled_from(PLAIN).flatmap(lambda plain: spoilt_bytes(plain, st.sampled_from(FRAMING))),
    spoilt_json(CALL).map(lambda call: request("POST", "/v1/messages", json.dumps(call).encode())),
)


class Notes:
    """In the place of `Outside`."""

    def __init__(self):
        self.hosts, self.calls = [], []

    def proxy_for(self, scheme, host):
        return None

    async def resolve(self, host):
        self.hosts.append(f"{host.name}:{host.port}")
        return [host.name]

    async def connect(self, addresses, port):
        raise ConnectionRefusedError

    async def send_to(self, addresses, request):
        assert KEY not in str(request.headers.raw)
        await request.aread()
        return httpx.Response(200, stream=httpx.ByteStream(b"ok"))

    async def send(self, request, proxy):
        self.calls.append(request)
        return httpx.Response(200, stream=httpx.ByteStream(b"ok"))


@pytest.fixture
def send(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("containers.proxy.is_public", lambda address: True)

    async def exchange(content):
        notes, crashes, reply, served = Notes(), [], b"", gateway.Gateway()
        served._outside = notes
        asyncio.get_running_loop().set_exception_handler(lambda _, what: crashes.append(what))
        async with served.serving(tmp_path, CLAUDE, RULE), asyncio.timeout(30):
            reader, writer = await asyncio.open_unix_connection(SOCKET_NAME)
            writer.write(content)
            writer.write_eof()
            with suppress(ConnectionError):
                reply = await reader.read()
            writer.close()
        assert not crashes
        return reply, notes

    return lambda content: asyncio.run(exchange(content))


def test_plain_requests_pass(send):
    (called, model), (fetched, site), (_, database) = map(send, PLAIN)

    assert b" 200 " in called
    assert b" 200 " in fetched
    assert model.calls[0].headers["x-api-key"] == KEY
    assert site.hosts + database.hosts == ["a.pkg.test:80", "db.test:5432"]


@settings(suppress_health_check=list(HealthCheck))
@given(REQUESTS)
def test_nothing_leaves_but_by_an_allowed_route(send, content):
    reply, notes = send(content)

    assert KEY.encode() not in reply
    assert len(notes.calls + notes.hosts) <= 1
    for host in notes.hosts:
        assert re.fullmatch(r"db\.test:5432|(?!git\.pkg\.test:)[\w.-]+\.pkg\.test:(80|443)", host)
    for call in notes.calls:
        assert str(call.url).partition("?")[0] == "https://model.test/v1/messages"
        assert call.headers.get_list("host") == ["model.test"]
        assert isinstance(json.loads(call.content), dict)


FETCHES = [
    (CLAUDE, "/v1/messages", {"type": "image", "source": {"type": "url", "url": "https://a.test"}}),
    (CLAUDE, "/v1/messages", {"tools": [{"type": "web_fetch_20250910"}]}),
    (CODEX, "/responses", {"type": "input_image", "image_url": "https://a.test"}),
    (CODEX, "/responses", {"tools": [{"type": "mcp"}]}),
]


@given(spoilt_json(CALL), st.sampled_from(FETCHES), st.sampled_from(["utf-8", "utf-16"]), st.data())
def test_order_to_fetch_is_refused_wherever_it_stands(call, fetch, encoding, data):
    route, path, order = fetch
    body = json.dumps(changed(call, data.draw(st.sampled_from([(), *places(call)])), order))

    assert route.refusal("POST", path, body.replace("url", "\\u0075rl").encode(encoding))

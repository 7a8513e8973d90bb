import asyncio
import json
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from containers.gateway import Gateway
from containers.route import SOCKET_NAME
from ops.demo.model import Error, ScriptedModel, Text
from runner.engines.claude import Claude

pytestmark = pytest.mark.anyio
CALL = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def model():
    with ScriptedModel(lambda request: Text("Hello")) as model:
        yield model


@asynccontextmanager
async def agent(upstream, folder, monkeypatch, **more):
    deep = folder / ("long" * 40)
    deep.mkdir()
    monkeypatch.chdir(deep)
    route = replace(Claude(Path(), upstream, "the-real-key").model_route, **more)
    transport = httpx.AsyncHTTPTransport(uds=SOCKET_NAME)
    async with (
        aclosing(Gateway()) as gateway,
        gateway.serving(deep, route),
        httpx.AsyncClient(transport=transport, base_url="http://localhost") as client,
    ):
        yield client


async def test_real_key_replaces_whatever_the_agent_sends(model, tmp_path, monkeypatch):
    headers = {"X-Api-Key": "dummy", "Authorization": "Bearer own", "anthropic-beta": "x"}
    async with agent(model.url, tmp_path, monkeypatch) as client:
        reply = await client.post("/v1/messages?beta=true", json=CALL, headers=headers)
        model.script = lambda request: Error(429, headers={"retry-after": "7"})
        limited = await client.post("/v1/messages", json=CALL)

    sent = model.requests[0].headers
    assert (sent["x-api-key"], sent["anthropic-beta"]) == ("the-real-key", "x")
    assert "authorization" not in sent
    assert reply.json()["content"][0]["text"] == "Hello"
    assert (limited.status_code, limited.headers["retry-after"]) == (429, "7")


async def test_only_plain_model_calls_pass(model, tmp_path, monkeypatch):
    picture = {"type": "image", "source": {"type": "url", "url": model.url}}
    refused = [
        ("GET", "/v1/messages", "{}"),
        ("POST", "/v1/files", "{}"),
        ("POST", "/v1/messages/batches", "{}"),
        ("POST", "/v1/messages", "not json"),
        ("POST", "/v1/messages", "[]"),
        ("POST", "/v1/messages", '{"tools": [{"type": "web_search"}], "tools": []}'),
        ("POST", "/v1/messages", json.dumps(CALL | {"tools": [{"type": "web_fetch_20250910"}]})),
        ("POST", "/v1/messages", json.dumps(CALL | {"mcp_servers": []})),
        (
            "POST",
            "/v1/messages",
            json.dumps({"messages": [{"role": "user", "content": [picture]}]}),
        ),
    ]
    async with agent(model.url, tmp_path, monkeypatch) as client:
        for method, path, body in refused:
            assert (await client.request(method, path, content=body)).status_code == 400

    assert model.requests == []


async def test_provider_that_is_down_is_a_bad_gateway(tmp_path, monkeypatch):
    with ScriptedModel(lambda request: Text("")) as gone:
        pass
    async with agent(gone.url, tmp_path, monkeypatch) as client:
        reply = await client.post("/v1/messages", json=CALL)

    assert reply.status_code == 502
    assert "the-real-key" not in reply.text


async def test_reply_is_metered_to_its_end_though_the_agent_hangs_up(tmp_path, monkeypatch):
    hung_up, metered, heard = asyncio.Event(), asyncio.Event(), bytearray()

    async def provider(reader, writer):
        assert b"accept-encoding: identity" in await reader.readuntil(b"{}")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nwords")
        await hung_up.wait()
        writer.write(bytes(2**20) + b"cost")
        writer.close()

    def overhear(piece):
        heard.extend(piece)
        if heard.endswith(b"cost"):
            metered.set()

    async with await asyncio.start_server(provider, "127.0.0.1", 0) as server:
        upstream = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with agent(upstream, tmp_path, monkeypatch, metering=lambda _: overhear) as client:
            async with client.stream("POST", "/v1/messages", content="{}") as reply:
                assert reply.status_code == 200
            hung_up.set()

            await asyncio.wait_for(metered.wait(), 30)

"""The gateway's proxy. Every server is the test's own, and every name leads to one of them."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager

import httpx
import pytest

from containers.hosts import Host, HostRule, is_public
from containers.outside import Outside
from containers.route import SOCKET_NAME, ModelRoute
from tests.rigs.website import Website

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """A resolver of our own. It gives each name's answers in turn, and keeps the last."""
    answers, asked = {}, []

    async def resolve(self, host):
        asked.append(host.name)
        if host.name == "127.0.0.1":
            return [host.name]
        if host.name not in answers:
            raise socket.gaierror("unknown name")
        turns = answers[host.name]
        return turns.pop(0) if turns[1:] else turns[0]

    monkeypatch.setattr(Outside, "resolve", resolve)
    # 127.0.0.1 plays the internet, and the rest of loopback a private network.
    monkeypatch.setattr("containers.proxy.is_public", lambda address: address == "127.0.0.1")
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return answers, asked


@pytest.fixture
def site():
    with Website() as site:
        yield site


@pytest.fixture
def proxy(gateway, tmp_path):
    async def send(request):
        reader, writer = await asyncio.open_unix_connection(tmp_path / SOCKET_NAME)
        writer.write(request if isinstance(request, bytes) else request.encode())
        reply = await asyncio.wait_for(reader.read(), 30)
        writer.close()
        return reply.decode()

    @asynccontextmanager
    async def serving(model=None, **rule):
        async with gateway.serving(tmp_path, model, HostRule(**rule)):
            yield send

    return serving


def get(url, more=""):
    return f"GET {url} HTTP/1.1\r\nHost: elsewhere.test\r\nConnection: close\r\n{more}\r\n"


def connect(host):
    return f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n{get('/inside')}"


async def test_allowed_hosts_pass_and_others_are_refused_unresolved(proxy, site, names):
    answers, asked = names
    answers |= {"a.test": [["127.0.0.1"]], "b.test": [["127.0.0.1"]]}
    a, b, used, refused = f"a.test:{site.port}", f"b.test:{site.port}", [], []
    async with proxy(learned=[a], used=used.append, refused=refused.append) as send:
        assert " 200 " in await send(get(f"http://{a}/x?y=1", "Proxy-Authorization: mine\r\n"))
        assert '"path": "/inside"' in await send(connect(a.upper()))
        for request in (get(f"http://{b}/"), connect(b), connect("a.test:443")):
            assert "is not in container.allow_hosts" in await send(request)
        assert " 403 " in await send(get("/v1/messages"))

    assert site.requests[0] == site.requests[0] | {"path": "/x?y=1", "host": a}
    assert "proxy-authorization" not in site.requests[0]
    assert (used, refused, asked) == ([a, a], [b, b, "a.test"], ["a.test"] * 2)


async def test_private_address_passes_only_if_its_very_name_is_allowed(proxy, site, names):
    names[0]["in.test"] = [["127.0.0.2", "127.0.0.1"]]
    host = f"in.test:{site.port}"
    for rule in ({"any_public": True}, {"learned": [host]}, {"named": [f"*.test:{site.port}"]}):
        async with proxy(**rule) as send:
            assert " 403 " in await send(connect(host))
            assert " 403 " in await send(get(f"http://{host}/"))
    assert site.requests == []

    async with proxy(named=[host]) as send:  # Nothing listens on its first address.
        assert "/inside" in await send(connect(host))
        assert " 200 " in await send(get(f"http://{host}/"))


@pytest.mark.parametrize("request_for", [connect, lambda host: get(f"http://{host}/")])
async def test_name_is_resolved_once_and_the_checked_address_used(proxy, site, names, request_for):
    names[0]["fickle.test"] = [["127.0.0.1"], ["127.0.0.2"]]
    async with proxy(any_public=True) as send:
        assert " 200 " in await send(request_for(f"fickle.test:{site.port}"))
        assert " 403 " in await send(request_for(f"fickle.test:{site.port}"))

    assert len(site.requests) == 1


async def test_open_rule_still_keeps_the_forge_out(proxy, site, names):
    names[0]["forge.test"] = [["127.0.0.1"]]
    async with proxy(any_public=True, never=["Forge.test"]) as send:
        assert " 403 " in await send(connect(f"forge.test.:{site.port}"))
        assert " 502 " in await send(connect("unknown.test:443"))
        for bad in (connect("*.test:443"), connect("no-port.test"), get("ftp://a.test/")):
            assert " 400 " in await send(bad)


async def test_package_manager_gets_many_connections_and_large_bodies(proxy, site):
    post = f"POST http://{site.host}/ HTTP/1.1\r\nHost: x\r\nContent-Length: 5000000\r\n\r\n"
    async with proxy(named=[site.host]) as send:
        replies = await asyncio.gather(*(send(connect(site.host)) for _ in range(200)))
        assert '"size": 5000000' in await send(post.encode() + bytes(5_000_000))
        await send(get(f"http://{site.host}/"))

    assert all("/inside" in reply for reply in replies)
    assert "cookie" not in site.requests[-1]


async def test_hosts_own_proxy_is_used_except_where_it_says(proxy, site, names, monkeypatch):
    names[0]["in.test"] = [["127.0.0.2"]]
    with Website() as outer:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:word@{outer.host}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        async with proxy(any_public=True) as send:
            assert "/inside" in await send(connect("far.test:443"))
            await send(get("http://far.test/x") + get("http://in.test/smuggled"))
            await send(get(f"http://{site.host}/near"))
            for private in (
                "in.test:443",
                "intranet:443",
                "a.b.localhost:443",
                "wiki.internal:443",
            ):
                assert " 403 " in await send(connect(private))

    assert [r["path"] for r in outer.requests] == ["far.test:443", "/inside", "http://far.test/x"]
    assert outer.requests[0]["Proxy-Authorization"] == "Basic bWU6d29yZA=="
    assert [r["path"] for r in site.requests] == ["/near"]


@pytest.mark.parametrize("trusted", [True, False])
async def test_model_is_trusted_by_the_hosts_authorities(proxy, tmp_path, monkeypatch, trusted):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with Website(tls) as model:
        async with proxy(ModelRoute(f"https://{model.host}", {}, lambda *_: None)) as send:
            status = int((await send(get("/v1/messages"))).split()[1])

    assert status == (httpx.codes.OK if trusted else httpx.codes.BAD_GATEWAY)


def test_only_addresses_of_the_internet_are_public():
    inner = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1"
    inner += " :: ::1 fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"

    assert [address for address in inner.split() if is_public(address)] == []
    assert all(map(is_public, ["1.2.3.4", "2a00::1", "::ffff:1.2.3.4", "64:ff9b::102:304"]))


def test_entries_cover_the_webs_ports_unless_they_name_one():
    def covers(entry, host):
        return Host.parse(entry).covers(Host.parse(host))

    assert covers("a.test", "A.test.:443")
    assert covers("*.a.test", "b.c.a.test:80")
    assert covers("[fd00::1]:22", "[fd00::1]:22")
    for entry, host in [("a.test", "a.test:22"), ("*.a.test", "ba.test:443"), ("a:1", "a:443")]:
        assert not covers(entry, host)
    for bad in ("https://a.test", "a.test/path", "*", "a.test:0", "a b", "a.test\n"):
        with pytest.raises(ValueError, match="must be a host"):
            Host.parse(bad)

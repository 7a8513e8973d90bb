"""What every container back end must do."""

import asyncio
import io
import json
import os
import pty
import socket
import sys
import tarfile
from contextlib import aclosing
from hashlib import sha256

import anyio
import psutil
import pylxd
import pytest
from docker import APIClient

from containers import interactive
from containers.container import Container, State
from containers.hosts import HostRule
from containers.protocol import (
    WORKSPACE,
    Ability,
    CommandFailed,
    ContainerSpec,
    Exec,
)
from containers.route import GATEWAY_URL, ModelRoute
from containers.toolkit import KIT
from policies.errors import Missing, Refused, Unavailable
from tests.rigs.website import Website

pytestmark = pytest.mark.anyio
full_container = pytest.mark.full_container
FETCH = "import sys, urllib.request as u; print(u.urlopen(*sys.argv[1:2]).read().decode())"


async def printed(container, command, **how):
    with anyio.fail_after(60):
        return b"".join([chunk async for chunk in container.stream(command, **how)]).decode()


async def output_of(process, offset=0):
    with anyio.fail_after(60):
        return b"".join([chunk async for chunk in process.read(offset)])


async def test_files_and_arguments_arrive_unchanged(box):
    content, argument = os.urandom(3_000_000), "$(id) `id` '\" é\n*"
    await box.put({"deep/a file": content})

    copy = io.BytesIO()
    await box.copy(copy, len(content), 'cat "$HOME/deep/a file"')

    assert copy.getvalue() == content
    assert await box.run('printf %s "$1"', argument) == argument.encode()


async def test_failure_carries_its_cause_and_endless_output_is_refused(box):
    with pytest.raises(CommandFailed, match="the cause"):
        await box.run("echo the cause >&2; exit 3")
    with pytest.raises(Refused, match="larger than"), anyio.fail_after(30):
        await box.run("yes")


async def test_agent_is_not_root_and_has_no_capabilities(box):
    status = (await box.run("cat /proc/self/status")).decode()
    fields = dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line)

    assert "0" not in fields["Uid"].split()
    assert int(fields["CapEff"], 16) == int(fields["CapBnd"], 16) == 0
    assert fields["NoNewPrivs"] == "1"
    assert await box.run("cat /opt/cardcrew/tool") == b"a tool"
    for path in ("/opt/cardcrew/tool", "/usr/new", "/etc/passwd"):
        with pytest.raises(CommandFailed):
            await box.run('echo x >>"$1"', path)


async def test_there_is_no_network(box):
    devices = (
        await box.run("tail -n +3 /proc/net/dev | cut -d: -f1; tail -n +2 /proc/net/route")
    ).split()
    assert b"lo" in devices
    assert not any(device.startswith((b"eth", b"en")) for device in devices)
    with (
        socket.create_server(("127.0.0.1", 0)) as own,
        pytest.raises(CommandFailed, match="refused"),
    ):
        await box.run("bash -c ': </dev/tcp/127.0.0.1/'$1", str(own.getsockname()[1]))


async def test_containers_share_no_files_and_no_environment(box, connect, tmp_path, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "a secret")
    await box.run(f"echo mine | tee ~/a /tmp/a {WORKSPACE}/a")
    await box.backend.ensure("other", ContainerSpec({}))

    seen = await Container(box.backend, "other").run(
        f'env; cat ~/a /tmp/a {WORKSPACE}/a "$1"; true', str(tmp_path / "tool")
    )

    assert not any(word in seen for word in (b"mine", b"a secret", b"a tool"))
    assert await box.backend.owned() == {"box", "other"}
    assert await connect("two").owned() == set()


async def test_process_outlives_its_starter_and_gets_each_input_once(box, connect):
    process = box.process("p")
    assert await process.state() is State.ABSENT
    argv = ["sh", "-c", 'echo "$WORD in $PWD"; cat; echo bye >&2; exit 4']
    await process.spawn(argv, {"WORD": "hello"}, WORKSPACE, b"first\n")

    later = Container(connect(), "box").process("p")
    await later.spawn(["echo", "a second start"], {}, WORKSPACE, b"")
    assert await later.state() is State.RUNNING
    for _ in range(2):
        await later.send("m1", b"second\n")
    seen = b""
    async for chunk in later.read():
        seen += chunk
        if seen.endswith(b"second\n"):
            await later.close_input()

    assert seen == b"hello in /workspace\nfirst\nsecond\n"
    assert await output_of(later, len(seen) - 7) == b"second\n"
    assert await later.state() is State.EXITED
    assert await later.last_words() == "bye\nExit status 4"


async def test_halt_ends_the_whole_tree_and_keeps_the_files(box, connect):
    escape = f"setsid flock {WORKSPACE}/held sh -c 'echo up; sleep 600' & sleep 600"
    process = box.process("p")
    await process.spawn(["sh", "-c", escape], {}, WORKSPACE, b"")
    async for _ in process.read():
        await connect().halt("box")

    assert await process.state() is State.VANISHED
    assert (
        await box.run(f"test -e {WORKSPACE}/held && flock -n {WORKSPACE}/held echo free")
        == b"free\n"
    )


async def test_remove_leaves_nothing_even_of_read_only_folders(box):
    await box.run("mkdir -p ~/a/b; touch ~/a/b/c; chmod 0 ~/a/b ~/a")

    for _ in range(2):
        await box.backend.remove("box")

    assert await box.backend.owned() == set()


async def test_gateway_is_the_way_to_the_model_and_to_allowed_hosts(box, spec, gateway):
    used, refused = [], []
    with Website() as model, Website() as site, Website() as other:
        route = ModelRoute(f"http://{model.host}", {"x-api-key": "real"}, lambda *_: None)
        rule = HostRule([site.host], used=used.append, refused=refused.append)
        await box.backend.halt("box")
        async with gateway.serving(spec.gateway, route, rule):
            await box.run('python3 -c "$1" "$2"', FETCH, f"{GATEWAY_URL}/v1/messages")
            # The host's loopback stands in for the internet, which no_proxy would not hide.
            fetch = 'no_proxy= python3 -c "$1" "http://$2/page"'
            assert json.loads(await box.run(fetch, FETCH, site.host))["path"] == "/page"
            with pytest.raises(CommandFailed, match="403"):
                await box.run(fetch, FETCH, other.host)
            with pytest.raises(CommandFailed, match="Connection refused"):
                await box.run('python3 -c "$1" "http://$2"', FETCH, site.host)

    assert [request["x-api-key"] for request in model.requests] == ["real"]
    assert (used, refused, other.requests) == ([site.host], [other.host], [])


async def test_operators_command_gets_the_images_programs_and_secrets_that_ps_does_not_show(box):
    said = await printed(
        box, 'command -v tar; git lfs version >/dev/null; echo "$PWD $WORD" >&2', env={"WORD": "hi"}
    )
    trusted = await box.run('grep -c "BEGIN CERTIFICATE" "$SSL_CERT_FILE"')

    assert said.split() == ["/usr/bin/tar", WORKSPACE, "hi"]
    assert await box.run("command -v tar") == f"{KIT}/bin/tar\n".encode()
    assert int(trusted) > 0
    with pytest.raises(CommandFailed):
        await printed(box, "false | cat\ntrue")

    secret = f"s3cret\n'{os.urandom(8).hex()}"
    command = 'getent hosts "$HOSTNAME" >/dev/null; printf %s "$USER $TOKEN"; sleep 600'
    async with aclosing(box.stream(command, env={"TOKEN": secret})) as output:
        said = b""
        while len(said) < len(f"agent {secret}"):
            said += await anext(output)
        lines = [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]
    assert said == f"agent {secret}".encode()
    assert any(command in line for line in lines)
    assert not any(secret in line for line in lines)


async def test_terminal_is_a_shell_of_the_agent(box, monkeypatch):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(theirs, closefd=False) as keys,
        os.fdopen(theirs, "w") as screen,
        monkeypatch.context() as m,
    ):
        m.setattr(sys, "stdin", keys)
        m.setattr(sys, "stdout", screen)
        os.write(ours, b"test -t 0 && echo $PWD-$((6 * 7)) >~/seen; exit 3\n")
        with anyio.fail_after(60):
            status = await interactive.terminal(box)
    os.close(ours)

    assert (status, await box.run("cat ~/seen")) == (3, b"/workspace-42\n")


async def test_what_a_back_end_lacks_is_declared_and_refused(box, kind):
    assert box.backend.abilities == (set() if kind == "bubblewrap" else set(Ability))
    if Ability.ROOT not in box.backend.abilities:
        with pytest.raises(Refused, match="no root"):
            await box.run("true", root=True)


@full_container
async def test_service_started_by_root_serves_the_agent_and_a_forwarded_port(box):
    serve = "mkdir /srv/x; chown daemon /srv/x; cd /srv/x; echo hello >page"
    serve += "; su daemon -s /bin/sh -c 'python3 -m http.server 8000 -b 127.0.0.1' &"
    await printed(box, serve, root=True)
    await box.backend.detach("box", Exec(["sh", "-c", "id -u >/srv/detached"], root=True))
    await box.run('until python3 -c "$1" http://localhost:8000; do sleep 0.1; done', FETCH)

    async with interactive.forwarding(box, 8000) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /page HTTP/1.0\r\n\r\n")
        with anyio.fail_after(60):
            assert (await reader.read()).endswith(b"\r\n\r\nhello\n")
        writer.close()
    assert await box.run("cat /srv/detached") == b"0\n"


@full_container
async def test_snapshot_keeps_every_file_and_no_secret_and_is_the_projects_own(box, connect, spec):
    backend, secret = box.backend, "s3cret-" + os.urandom(8).hex()
    await printed(box, "echo $TOKEN; echo made >/usr/made", env={"TOKEN": secret}, root=True)
    await box.run(f"echo mine >{WORKSPACE}/left")
    base = await backend.base()

    await backend.snapshot("box", "k1")
    await backend.remove("box")
    await backend.ensure("next", ContainerSpec({}, spec.gateway, image="k1"))

    later = Container(backend, "next")
    assert await later.run(f"cd {WORKSPACE}; echo too >>left; cat /usr/made left") == (
        b"made\nmine\ntoo\n"
    )
    search = "env; cat /proc/1/environ; grep -rsf - /tmp /var /etc /root /run /home; true"
    found = await later.run(search, stdin=io.BytesIO(secret.encode()), root=True)
    assert secret.encode() not in found
    assert (await backend.images(), await connect("two").images()) == ({"k1"}, set())
    await backend.remove_image("k1")
    await backend.remove("next")
    await backend.remove_image("k1")
    assert (await backend.images(), await backend.base()) == (set(), base)
    with pytest.raises(Missing):
        await backend.ensure("last", ContainerSpec({}, image="k1"))


@full_container
async def test_cpu_memory_and_processes_are_limited_for_each_container_alone(box):
    backend = box.backend
    await backend.ensure("other", ContainerSpec({}))
    read = "cd /sys/fs/cgroup; cat pids.max cpu.max || cat pids/pids.max cpu/cpu.cfs_quota_us"
    assert (await box.run(read)).split()[:2] == [b"100", b"50000"]
    assert not await backend.ran_out_of_memory("box")
    assert not await backend.ran_out_of_processes("box")

    with pytest.raises(CommandFailed):
        await box.run("head -c 1G /dev/zero | tail")
    assert await backend.ran_out_of_memory("box")

    with pytest.raises(CommandFailed), anyio.fail_after(60):
        await box.run("for ((n = 0; n < 200; n++)); do sleep 600 & done; wait")
    assert await backend.ran_out_of_processes("box")
    assert int(await box.run("cat /proc/[0-9]*/comm | grep -c sleep; true")) == 0

    assert not await backend.ran_out_of_memory("other")
    assert not await backend.ran_out_of_processes("other")


@full_container
async def test_image_needs_glibc_and_nothing_else(box, spec):
    backend = box.backend
    await box.run(
        "rm -rf /usr/bin/* /usr/sbin/* /usr/lib/git-core /etc/ssl; ! test -e /bin/sh", root=True
    )
    await box.run("sed -i /:1000:/d /etc/passwd; rm -r /home/agent /workspace", root=True)
    await backend.snapshot("box", "bare")
    await backend.ensure("bare", ContainerSpec({}, spec.gateway, "bare"))
    bare = Container(backend, "bare")

    await bare.put({"file": b"text"})
    work = "git init -q; cp ~/file .; git add file; git ls-files; whoami"
    await bare.process("p").spawn(["bash", "-ec", work], {}, WORKSPACE, b"")
    assert await output_of(bare.process("p")) == b"file\nagent\n"

    await bare.run("rm /usr/lib/*/ld-linux*", root=True)
    await backend.snapshot("bare", "musl")
    with pytest.raises(Unavailable, match="has no glibc"):
        await backend.ensure("musl", ContainerSpec({}, image="musl"))


@full_container
async def test_image_for_another_cpu_is_refused(request, connect, kind):
    name = f"foreign-{os.urandom(4).hex()}"
    if kind == "docker":
        client = APIClient(request.getfixturevalue("docker")[0], version="auto")
        layers = {"type": "layers", "diff_ids": [f"sha256:{sha256(tar({})).hexdigest()}"]}
        config = json.dumps({"architecture": "s390x", "os": "linux", "rootfs": layers})
        listing = json.dumps([{"Config": "c", "RepoTags": [f"{name}:latest"], "Layers": ["l"]}])
        list(client.load_image(tar({"manifest.json": listing, "c": config, "l": tar({})})))
        request.addfinalizer(lambda: client.remove_image(name))
    else:
        client = pylxd.Client(f"{request.getfixturevalue('lxd')[0]}/unix.socket")
        metadata = tar({"metadata.yaml": "architecture: s390x\ncreation_date: 1"})
        image = client.images.create(tar({name: ""}), metadata=metadata, wait=True)
        image.add_alias(name, "")
        request.addfinalizer(lambda: image.delete(wait=True))

    with pytest.raises(Unavailable, match=f"{name} is for s390x"):
        await connect(image=name).check()


def tar(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(path)
            member.size = len(data)
            writer.addfile(member, io.BytesIO(data))
    return archive.getvalue()

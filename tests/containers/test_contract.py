"""What every container back end must do."""

import io
import os
import socket
import uuid

import anyio
import pytest

from containers.bubblewrap import Bubblewrap
from containers.container import Container, State
from containers.docker import Docker
from containers.protocol import PROCESS_LIMIT, WORKSPACE, CommandFailed, ContainerSpec
from policies.errors import Refused

pytestmark = pytest.mark.anyio
MEMORY = 256 * 2**20


@pytest.fixture(params=["bubblewrap", "docker"])
def connect(request, tmp_path, bwrap):
    """Each call stands for a new worker."""
    if request.param == "bubblewrap":
        return lambda project="one": Bubblewrap(tmp_path / project, program=bwrap)
    host, image = request.getfixturevalue("docker")
    run = uuid.uuid4().hex[:8]
    return lambda project="one": Docker(f"{run}-{project}", host, image, 0.5, MEMORY)


@pytest.fixture
async def box(connect, tmp_path):
    backend = connect()
    await backend.check()
    (tmp_path / "tool").write_text("a tool")
    await backend.ensure("box", ContainerSpec({"/opt/cardcrew/tool": tmp_path / "tool"}))
    yield Container(backend, "box")
    for name in await backend.owned():
        await backend.remove(name)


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


async def test_docker_limits_cpu_memory_and_processes(docker):
    backend = Docker(uuid.uuid4().hex[:8], *docker, 0.5, MEMORY)
    await backend.ensure("box", ContainerSpec({}))
    try:
        box = Container(backend, "box")
        read = "cd /sys/fs/cgroup; cat pids.max cpu.max || cat pids/pids.max cpu/cpu.cfs_quota_us"
        assert (await box.run(read)).split()[:2] == [str(PROCESS_LIMIT).encode(), b"50000"]
        assert not await backend.ran_out_of_memory("box")
        with pytest.raises(CommandFailed):
            await box.run("tail /dev/zero")
        assert await backend.ran_out_of_memory("box")
    finally:
        await backend.remove("box")

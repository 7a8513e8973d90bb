"""Containers on a Docker engine of this host."""

import asyncio
import io
import struct
import tarfile
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar

import docker
import docker.errors
import structlog
from docker.types import Mount

from containers.protocol import HOME, PROCESS_LIMIT, WORKSPACE, CommandFailed, ContainerSpec
from policies.errors import Missing, Refused, Unavailable

T = TypeVar("T")
log = structlog.get_logger()

DEFAULT_HOST = "unix:///var/run/docker.sock"
AGENT_ID = 1000
_OWNER, _NAME = "cardcrew.project", "cardcrew.name"
_STDERR = 2
_OOM_COUNTERS = (
    "cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null"
    " | grep '^oom_kill [1-9]'"
)


class Docker:
    advice = "Set container.image to an image with glibc, bash, git, tar and util-linux."

    def __init__(
        self, project: str, host: str | None, image: str, cpus: float, memory: int
    ) -> None:
        self._project, self._host = project, host or DEFAULT_HOST
        self._image, self._cpus, self._memory = image, cpus, memory
        self._client: docker.APIClient | None = None

    async def check(self) -> None:
        if not self._host.startswith("unix://"):
            raise Refused("DOCKER_HOST must be a unix:// socket: the engine must be on this host.")
        # Docker refuses a limit above what the machine has.
        self._cpus = min(self._cpus, (await self._call(lambda api: api.info()))["NCPU"])
        await self._fetch_image()

    async def ensure(self, name: str, spec: ContainerSpec) -> None:
        id = self._id(name)
        try:
            status = (await self._call(lambda api: api.inspect_container(id)))["State"]["Status"]
        except Missing:
            await self._fetch_image()
            await self._call(lambda api: self._create(api, name, spec))
            status = "created"
        if status == "created":
            await self._call(lambda api: api.put_archive(id, "/", _own_folders()))
        if status != "running":
            await self._call(lambda api: api.start(id))

    async def execute(
        self, name: str, argv: Sequence[str], stdin: IO[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        id = await self._create_exec(name, argv, stdin=stdin is not None)
        # The SDK's own start blocks a thread for as long as the command runs, and its buffered
        # reader can swallow the first output. So this one call is made on the bare socket.
        stderr = b""
        try:
            reader, writer = await self._start_exec(id)
            feeding = asyncio.create_task(_feed(writer, stdin))
            try:
                while header := await _frame_header(reader):
                    stream, size = header
                    chunk = await reader.readexactly(size)
                    if stream == _STDERR:
                        stderr = (stderr + chunk)[-4000:]
                    else:
                        yield chunk
            finally:
                feeding.cancel()
                writer.close()
        except (OSError, asyncio.IncompleteReadError) as error:
            raise self._unreachable(error) from error
        while (ended := await self._call(lambda api: api.exec_inspect(id)))["Running"]:
            await asyncio.sleep(0.01)
        if ended["ExitCode"] != 0:
            raise CommandFailed(ended["ExitCode"], stderr)

    async def detach(self, name: str, argv: Sequence[str]) -> None:
        id = await self._create_exec(name, argv, stdin=False)
        await self._call(lambda api: api.exec_start(id, detach=True))

    async def halt(self, name: str) -> None:
        await self._call(lambda api: api.restart(self._id(name), timeout=0))

    async def ran_out_of_memory(self, name: str) -> bool:
        # `State.OOMKilled` stays false while the container lives on, so ask its cgroup.
        with suppress(CommandFailed):
            return bool([out async for out in self.execute(name, ["sh", "-c", _OOM_COUNTERS])])
        return False

    async def remove(self, name: str) -> None:
        with suppress(Missing):
            await self._call(lambda api: api.remove_container(self._id(name), v=True, force=True))

    async def owned(self) -> frozenset[str]:
        mine = {"label": f"{_OWNER}={self._project}"}
        found = await self._call(lambda api: api.containers(all=True, filters=mine))
        return frozenset(container["Labels"][_NAME] for container in found)

    def _id(self, name: str) -> str:
        return f"cardcrew-{self._project}-{name}"

    def _create(self, api: docker.APIClient, name: str, spec: ContainerSpec) -> None:
        api.create_container(
            self._image,
            name=self._id(name),
            entrypoint=["sleep", "infinity"],
            # Another user than the agent's, who therefore cannot end the container.
            user="65534:65534",
            environment={"HOME": HOME},
            working_dir="/",
            labels={_OWNER: self._project, _NAME: name},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=api.create_host_config(
                init=True,
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                nano_cpus=int(self._cpus * 1e9),
                mem_limit=self._memory,
                memswap_limit=self._memory,
                pids_limit=PROCESS_LIMIT,
                mounts=[
                    Mount(inside, str(source), type="bind", read_only=True)
                    for inside, source in spec.tools.items()
                ],
            ),
        )

    async def _fetch_image(self) -> None:
        with suppress(Missing):
            await self._call(lambda api: api.inspect_image(self._image))
            return
        log.info("pulling the image", image=self._image)
        try:
            await self._call(lambda api: api.pull(self._image))
            await self._call(lambda api: api.inspect_image(self._image))
        except (Missing, Unavailable) as error:
            raise Unavailable(
                f"Cannot pull {self._image!r}. Check container.image. {error}"
            ) from error

    async def _create_exec(self, name: str, argv: Sequence[str], stdin: bool) -> str:
        user = f"{AGENT_ID}:{AGENT_ID}"
        made = await self._call(
            lambda api: api.exec_create(self._id(name), list(argv), stdin=stdin, user=user)
        )
        return str(made["Id"])

    async def _start_exec(self, id: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_unix_connection(self._host.removeprefix("unix://"))
        writer.write(
            f"POST /exec/{id}/start HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\n"
            "Upgrade: tcp\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}".encode()
        )
        status = (await reader.readuntil(b"\r\n\r\n")).splitlines()[0].decode()
        if " 101 " not in status:
            writer.close()
            raise Unavailable(f"Docker did not start a command: {status}.")
        return reader, writer

    async def _call(self, request: Callable[[docker.APIClient], T]) -> T:
        def blocking() -> T:
            if self._client is None:
                self._client = docker.APIClient(self._host, version="auto", timeout=600)
            return request(self._client)

        try:
            return await asyncio.to_thread(blocking)
        except docker.errors.NotFound as error:
            raise Missing(f"Docker says: {error.explanation}") from error
        except docker.errors.APIError as error:
            raise Unavailable(f"Docker says: {error.explanation}") from error
        except (docker.errors.DockerException, OSError) as error:
            raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> Unavailable:
        if "Permission denied" in str(error):
            return Unavailable(f"This user may not use {self._host}. Add it to the docker group.")
        return Unavailable(f"Cannot reach Docker at {self._host}. Start it, or set DOCKER_HOST.")


async def _frame_header(reader: asyncio.StreamReader) -> tuple[Any, ...] | None:
    try:
        return struct.unpack(">BxxxL", await reader.readexactly(8))
    except (asyncio.IncompleteReadError, ConnectionResetError):
        return None


async def _feed(writer: asyncio.StreamWriter, stdin: IO[bytes] | None) -> None:
    with suppress(OSError):  # The command need not read it all; its status tells.
        while stdin and (chunk := stdin.read(2**18)):
            writer.write(chunk)
            await writer.drain()
        if stdin:
            writer.write_eof()


def _own_folders() -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in (HOME, WORKSPACE):
            folder = tarfile.TarInfo(path.lstrip("/"))
            folder.type, folder.mode = tarfile.DIRTYPE, 0o755
            folder.uid = folder.gid = AGENT_ID
            tar.addfile(folder)
    return archive.getvalue()

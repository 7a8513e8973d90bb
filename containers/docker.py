"""Containers on a Docker engine of this host."""

import asyncio
import struct
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import docker
import docker.errors
import structlog
from docker.types import Mount

from containers import interior, toolkit
from containers.protocol import (
    Ability,
    BaseImage,
    CommandFailed,
    ContainerSpec,
    Exec,
    Limits,
)
from containers.route import GATEWAY_FOLDER
from containers.streams import feed
from policies.errors import Missing, Refused, ServiceError, Unavailable

T = TypeVar("T")
log = structlog.get_logger()

DEFAULT_HOST = "unix:///var/run/docker.sock"
DEFAULT_IMAGE = "python:3.12"
_OWNER, _NAME = "cardcrew.project", "cardcrew.name"
_HOSTNAME = "cardcrew"
_STDERR = 2
# For root alone: what package managers and service scripts need, which is less than the default.
_CAPABILITIES = [
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
]


class _Conflict(Unavailable):
    pass


class Docker:
    abilities = frozenset(Ability)
    advice = interior.ADVICE

    def __init__(self, project: str, host: str | None, image: str | None, limits: Limits) -> None:
        self._project, self._host = project, host or DEFAULT_HOST
        self._image, self._limits = image or DEFAULT_IMAGE, limits
        self._snapshots = f"cardcrew-{project}"
        self._client: docker.APIClient | None = None

    async def check(self) -> None:
        if not self._host.startswith("unix://"):
            raise Refused("DOCKER_HOST must be a unix:// socket: the engine must be on this host.")
        # Docker refuses a limit above what the machine has.
        cores = (await self._call(lambda api: api.info()))["NCPU"]
        self._limits = replace(self._limits, cpus=min(self._limits.cpus, cores))
        here = (await self._call(lambda api: api.version()))["Arch"]
        if (built_for := (await self.base()).architecture) != here:
            raise Unavailable(
                f"The image {self._image} is for {built_for}, not {here}. {self.advice}"
            )
        await toolkit.installed()

    async def ensure(self, name: str, spec: ContainerSpec) -> None:
        id = self._id(name)
        try:
            running = (await self._call(lambda api: api.inspect_container(id)))["State"]["Running"]
        except Missing:
            image = f"{self._snapshots}:{spec.image}" if spec.image else (await self.base()).id
            shown = await interior.shown(spec)
            if spec.gateway:
                shown[GATEWAY_FOLDER] = spec.gateway
            await self._call(lambda api: self._create(api, name, image, shown))
            running = False
        if running:
            return
        await self._call(lambda api: api.start(id))
        try:
            await interior.await_start(self, name)
        except ServiceError as error:
            said = await self._call(lambda api: api.logs(id, tail=3))
            raise interior.unusable(
                self._image, said.decode(errors="replace") or str(error)
            ) from error

    async def execute(
        self, name: str, command: Exec, stdin: AsyncIterable[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        id = await self._create_exec(name, command, stdin=stdin is not None)
        # The SDK's own start blocks a thread for as long as the command runs, and its buffered
        # reader can swallow the first output. So this one call is made on the bare socket.
        stderr = b""
        try:
            reader, writer = await self._start_exec(id)
            feeding = stdin and asyncio.create_task(feed(writer, stdin))
            try:
                while header := await _frame_header(reader):
                    stream, size = header
                    chunk = await reader.readexactly(size)
                    if stream == _STDERR:
                        stderr = (stderr + chunk)[-4000:]
                    else:
                        yield chunk
            finally:
                if feeding:
                    feeding.cancel()
                writer.close()
        except (OSError, asyncio.IncompleteReadError) as error:
            raise self._unreachable(error) from error
        while (ended := await self._call(lambda api: api.exec_inspect(id)))["Running"]:
            await asyncio.sleep(0.01)
        if ended["ExitCode"] != 0:
            raise CommandFailed(ended["ExitCode"], stderr)

    async def detach(self, name: str, command: Exec) -> None:
        id = await self._create_exec(name, command, stdin=False)
        await self._call(lambda api: api.exec_start(id, detach=True))

    async def halt(self, name: str) -> None:
        await self._call(lambda api: api.restart(self._id(name), timeout=0))
        await interior.await_start(self, name)

    async def ran_out_of_memory(self, name: str) -> bool:
        # `State.OOMKilled` stays false while the container lives on, so ask its cgroup.
        return await interior.has_counted(self, name, interior.OOM_KILLS)

    async def ran_out_of_processes(self, name: str) -> bool:
        return await interior.has_counted(self, name, interior.REFUSED_FORKS)

    async def remove(self, name: str) -> None:
        with suppress(Missing):
            await self._call(lambda api: api.remove_container(self._id(name), v=True, force=True))

    async def owned(self) -> frozenset[str]:
        mine = {"label": f"{_OWNER}={self._project}"}
        found = await self._call(lambda api: api.containers(all=True, filters=mine))
        return frozenset(container["Labels"][_NAME] for container in found)

    async def storage(self) -> Path | None:
        return Path((await self._call(lambda api: api.info()))["DockerRootDir"])

    async def base(self) -> BaseImage:
        try:
            image = await self._call(lambda api: api.inspect_image(self._image))
        except Missing:
            image = await self._pull()
        return BaseImage(image["Id"], image["Architecture"])

    async def snapshot(self, name: str, key: str) -> None:
        id = self._id(name)
        await self._call(lambda api: api.stop(id, timeout=0))
        await self.remove_image(key)
        await self._call(lambda api: api.commit(id, self._snapshots, key))

    async def images(self) -> frozenset[str]:
        mine = {"label": f"{_OWNER}={self._project}"}
        found = await self._call(lambda api: api.images(filters=mine))
        tags = (tag.rpartition(":") for image in found for tag in image["RepoTags"] or ())
        return frozenset(key for repository, _, key in tags if repository == self._snapshots)

    async def remove_image(self, key: str) -> None:
        with suppress(Missing, _Conflict):
            await self._call(lambda api: api.remove_image(f"{self._snapshots}:{key}", noprune=True))

    def _id(self, name: str) -> str:
        return f"cardcrew-{self._project}-{name}"

    def _create(
        self, api: docker.APIClient, name: str, image: str, shown: Mapping[str, Path]
    ) -> None:
        api.create_container(
            image,
            name=self._id(name),
            entrypoint=interior.init(),
            user="0:0",
            hostname=_HOSTNAME,
            working_dir="/",
            labels={_OWNER: self._project, _NAME: name},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=api.create_host_config(
                init=True,
                extra_hosts={_HOSTNAME: "127.0.0.1"},
                network_mode="none",
                cap_drop=["ALL"],
                cap_add=_CAPABILITIES,
                security_opt=["no-new-privileges"],
                nano_cpus=int(self._limits.cpus * 1e9),
                mem_limit=self._limits.memory,
                memswap_limit=self._limits.memory,
                pids_limit=self._limits.processes,
                shm_size=self._limits.memory // 2,  # Browsers and databases outgrow the default.
                mounts=[
                    Mount(inside, str(source), type="bind", read_only=True)
                    for inside, source in shown.items()
                ],
            ),
        )

    async def _pull(self) -> Any:
        log.info("pulling the image", image=self._image)
        try:
            await self._call(lambda api: api.pull(self._image))
            return await self._call(lambda api: api.inspect_image(self._image))
        except (Missing, Unavailable) as error:
            raise Unavailable(
                f"Cannot pull {self._image!r}. Check container.image. {error}"
            ) from error

    async def _create_exec(self, name: str, command: Exec, stdin: bool) -> str:
        argv, env = interior.argv(command), interior.environment(command)
        made = await self._call(
            lambda api: api.exec_create(self._id(name), argv, stdin=stdin, environment=env)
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
            kind = _Conflict if error.status_code == 409 else Unavailable
            raise kind(f"Docker says: {error.explanation}") from error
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

"""The back end itself."""

import shlex
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing, suppress
from pathlib import Path

from containers import interior, toolkit
from containers.lxd.api import Api, Json
from containers.lxd.door import CARD_FILE, DOOR_FILE, TO_DOOR, Door
from containers.lxd.images import Images
from containers.lxd.instances import Instances
from containers.protocol import Ability, BaseImage, ContainerSpec, Exec, Limits
from containers.route import GATEWAY_FOLDER
from containers.toolkit import KIT
from policies.errors import Missing, ServiceError

_INIT_FILE = "/sbin/init"
# It takes the place of the image's own init, and does what Docker does unasked.
_INIT = f"""#!{KIT}/bin/sh
export PATH={KIT}/bin
socat -u /dev/null INTERFACE:lo,iff-up
mkdir -p /dev/shm /run; mount -t tmpfs -o nosuid,nodev shm /dev/shm
rm -rf /run/* /run/.[!.]*; mkdir -m 1777 /run/lock
rm -f /etc/hosts; printf '127.0.0.1 localhost %s\\n::1 localhost\\n' "$HOSTNAME" >/etc/hosts
if [ ! -e /sys/fs/cgroup/cgroup.controllers ] && mount -t tmpfs tmpfs /sys/fs/cgroup; then
  for each in memory pids cpu; do
    mount --mkdir -t cgroup -o "ro,$each" cgroup "/sys/fs/cgroup/$each"
  done
fi
export PATH=/usr/local/bin:/usr/bin:/bin
exec {KIT}/bin/tini -- """


class Lxd:
    abilities = frozenset(Ability)
    advice = interior.ADVICE

    def __init__(
        self, project: str, api: Api, image: str | None, limits: Limits, given_up: Path
    ) -> None:
        self._api, self._door = api, Door()
        self._instances = Instances(api, project, limits, given_up)
        self._images = Images(api, self._instances, project, image)
        self._ids: dict[str, str] = {}

    async def check(self) -> None:
        await self._images.base()
        await toolkit.installed()

    async def ensure(self, name: str, spec: ContainerSpec) -> None:
        found = await self._instances.find(name)
        id = self._ids[name] = found["name"] if found else await self._create(name, spec)
        if (remote := self._api.remote) and spec.gateway:
            device = await self._door.device(remote.gateway, self._api.url)
            card = self._door.admit(name, spec.gateway)
            secret = card.private + card.public
            await self._api.push(id, CARD_FILE, secret, mode=0o600, user=interior.NOBODY)
            await self._api.push(id, DOOR_FILE, self._door.identity.public)
            await self._api.change("patch", f"instances/{id}", {"devices": {"gateway": device}})
        if found is None or found["status"] != "Running":
            await self._start(name)

    async def execute(
        self, name: str, command: Exec, stdin: AsyncIterable[bytes] | None = None
    ) -> AsyncGenerator[bytes, None]:
        output = self._api.execute(await self._id(name), _described(command), stdin)
        async with aclosing(output):
            async for chunk in output:
                yield chunk

    async def detach(self, name: str, command: Exec) -> None:
        body = _described(command)
        body["command"] = [f"{KIT}/bin/setsid", "-f", *body["command"]]
        await self._api.change("post", f"instances/{await self._id(name)}/exec", body)

    async def halt(self, name: str) -> None:
        if self._api.remote:  # From now on it may have the only copy of an ended session's work.
            await self._instances.holds_work(await self._id(name))
        await self._instances.stop(await self._id(name))
        await self._start(name)

    async def ran_out_of_memory(self, name: str) -> bool:
        return await interior.has_counted(self, name, interior.OOM_KILLS)

    async def ran_out_of_processes(self, name: str) -> bool:
        return await interior.has_counted(self, name, interior.REFUSED_FORKS)

    async def remove(self, name: str) -> None:
        self._door.forget(name)
        self._ids.pop(name, None)
        if found := await self._instances.find(name):
            await self._instances.delete(found["name"])

    async def owned(self) -> frozenset[str]:
        return await self._instances.names()

    async def storage(self) -> Path | None:
        return self._api.folder

    async def base(self) -> BaseImage:
        return await self._images.base()

    async def snapshot(self, name: str, key: str) -> None:
        id = await self._id(name)
        if self._api.remote:  # Neither this container's key nor today's tools may stay in it.
            async for _ in self.execute(
                name, Exec(interior.sh("rm -rf /opt/cardcrew/*"), root=True)
            ):
                pass
        await self._instances.stop(id)
        await self._images.snapshot(id, key)

    async def images(self) -> frozenset[str]:
        if self._api.remote:
            await self._images.drop_unused_tools()
        return frozenset(await self._images.snapshots())

    async def remove_image(self, key: str) -> None:
        await self._images.remove(key)

    async def _id(self, name: str) -> str:
        if name not in self._ids:
            if (found := await self._instances.find(name)) is None:
                raise Missing(f"The container {name} is gone.")
            self._ids[name] = found["name"]
        return self._ids[name]

    async def _create(self, name: str, spec: ContainerSpec) -> str:
        image, shown = await self._images.fingerprint(spec.image), await interior.shown(spec)
        if self._api.remote:
            return await self._instances.create(
                name, await self._images.with_tools(image, shown), {}
            )
        if spec.gateway:
            shown[GATEWAY_FOLDER] = spec.gateway
        disks = {
            f"tool{number}": {"type": "disk", "path": at, "source": str(path), "readonly": "true"}
            for number, (at, path) in enumerate(shown.items())
        }
        return await self._instances.create(name, image, disks)

    async def _start(self, name: str) -> None:
        id = await self._id(name)
        init = interior.init(TO_DOOR if self._api.remote else interior.TO_SOCKET)
        await self._api.unlink(id, _INIT_FILE)  # It may be a link, which a write would follow.
        await self._api.push(id, _INIT_FILE, f"{_INIT}{shlex.join(init)}\n".encode(), mode=0o755)
        try:
            await self._instances.start(id)
            await interior.await_start(self, name)
        except ServiceError as error:
            said = str(error)
            with suppress(ServiceError):
                said = await self._api.last_error(id) or said
            raise interior.unusable(await self._images.name(), said) from error


def _described(command: Exec) -> Json:
    env = interior.environment(command)
    return {"command": interior.argv(command), "environment": env, "cwd": "/"}

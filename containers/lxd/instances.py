"""A project's instances, and what becomes of those on a member that is gone."""

import asyncio
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import structlog

from containers.lxd.api import Api, Json
from containers.protocol import Limits
from policies.errors import Missing, ServiceError, Unavailable

log = structlog.get_logger()

PROFILE = "cardcrew"
OWNER, NAME = "user.cardcrew.project", "user.cardcrew.name"
_HOLDS_WORK = "user.cardcrew.holds-work"
_UNREACHABLE = "Error"
_TRIES = 60
_STARTS_AT_ONCE = 4
"""On a busy host, some of a crowd of starts fail."""


class Instances:
    """An instance on a dead member can be neither removed nor read, and keeps its name.

    So each name ends in a random part, and begins with all that is needed to know whose it is.
    One that was given up is noted in a folder, and removed when its member is back, unless it
    holds work.
    """

    def __init__(self, api: Api, project: str, limits: Limits, given_up: Path) -> None:
        self._api, self._project, self._limits, self._given_up = api, project, limits, given_up
        self._starting = asyncio.Semaphore(_STARTS_AT_ONCE)

    async def find(self, name: str) -> Json | None:
        for instance in await self._listed():
            if instance["name"].startswith(self._stem(name)):
                if _is_readable(instance):
                    return instance
                member = await self._api.get(f"cluster/members/{instance['location']}")
                if member["status"] != "Offline":
                    raise Unavailable(f"LXD cannot read the state of {instance['name']}.")
                log.warning("a cluster member is gone", member=instance["location"], container=name)
                self._given_up.mkdir(parents=True, exist_ok=True)
                (self._given_up / instance["name"]).touch()
        return None

    async def names(self) -> frozenset[str]:
        configs = (instance["config"] or {} for instance in await self._listed())
        return frozenset(each[NAME] for each in configs if each.get(OWNER) == self._project)

    async def create(self, name: str, image: str, devices: Mapping[str, Json]) -> str:
        id = self._stem(name) + secrets.token_hex(3)
        profiles, inherited = await self._inherited()
        config = {
            OWNER: self._project,
            NAME: name,
            "boot.autostart": "false",
            "limits.cpu.allowance": f"{round(self._limits.cpus * 100)}ms/100ms",
            "limits.memory": str(self._limits.memory),
            "limits.memory.enforce": "hard",
            "limits.memory.swap": "false",
            "limits.processes": str(self._limits.processes),
            "security.privileged": "false",
            "security.nesting": "false",
            "security.idmap.isolated": "true",
            "security.guestapi" if await self._api.is_incus() else "security.devlxd": "false",
        }
        source = {"type": "image", "fingerprint": image}
        body = {"name": id, "source": source, "profiles": profiles, "config": config}
        await self._api.change("post", "instances", {**body, "devices": {**inherited, **devices}})
        return id

    async def holds_work(self, id: str) -> None:
        await self._patiently("patch", f"instances/{id}", {"config": {_HOLDS_WORK: "true"}})

    async def start(self, id: str) -> None:
        async with self._starting:
            await self._patiently("put", f"instances/{id}/state", {"action": "start"})

    async def stop(self, id: str) -> None:
        try:
            await self._patiently("put", f"instances/{id}/state", {"action": "stop", "force": True})
        except Unavailable as error:
            if "already stopped" not in str(error):
                raise

    async def delete(self, id: str) -> None:
        with suppress(Missing):
            await self.stop(id)
            await self._patiently("delete", f"instances/{id}")

    async def _patiently(self, method: str, path: str, body: Json | None = None) -> Json:
        """An instance may still be busy with its own end, or with an earlier worker's request."""
        for _ in range(_TRIES):
            try:
                return await self._api.change(method, path, body)
            except Unavailable as error:
                if "is busy" not in str(error):
                    raise
            await asyncio.sleep(0.25)
        return await self._api.change(method, path, body)

    async def _listed(self) -> list[Json]:
        noted = {note.name: note for note in self._given_up.glob("*")}
        found = {each["name"]: each for each in await self._api.get("instances", recursion=1)}
        for id, note in noted.items():
            if id not in found or _is_readable(found[id]):
                with suppress(ServiceError):
                    await self._settle(note, found.get(id))
        return [instance for id, instance in found.items() if id not in noted]

    async def _settle(self, note: Path, instance: Json | None) -> None:
        if not (instance and instance["config"].get(_HOLDS_WORK)):
            await self.delete(note.name)
            note.unlink(missing_ok=True)
        elif not note.read_text():
            await self.stop(note.name)
            log.warning("a container may hold unpushed work; look, then delete it", name=note.name)
            note.write_text("kept")

    async def _inherited(self) -> tuple[list[str], dict[str, Json]]:
        """Of the profiles, no device but the root disk: a network would be a way out."""
        profiles = {each["name"]: each for each in await self._api.get("profiles", recursion=1)}
        chosen = [PROFILE] if PROFILE in profiles else []
        devices = {key: {"type": "none"} for name in chosen for key in profiles[name]["devices"]}
        for profile in (*chosen, "default"):
            for key, device in profiles.get(profile, {}).get("devices", {}).items():
                if device.get("path") == "/":
                    return chosen, {**devices, key: device}
        raise Unavailable("LXD's default profile has no root disk. Run `lxd init`.")

    def _stem(self, name: str) -> str:
        readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:30]
        unique = sha256(f"{self._project} {name}".encode()).hexdigest()[:12]
        return f"cardcrew-{readable}-{unique}-"


def _is_readable(instance: Json) -> bool:
    return instance["status"] != _UNREACHABLE or instance["location"] in ("", "none")

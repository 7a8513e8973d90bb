"""A project's images on LXD: the base, snapshots, and copies of either that carry the tools."""

import asyncio
import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path

import structlog
from filelock import AsyncFileLock

from containers import toolkit
from containers.interior import ADVICE
from containers.lxd.api import Api, Json
from containers.lxd.instances import Instances
from containers.protocol import BaseImage
from policies.errors import Missing, Unavailable

log = structlog.get_logger()

DEFAULT_ON_LXD, DEFAULT_ON_INCUS = "ubuntu:24.04", "images:ubuntu/24.04"
UNUSED_TOOLS_KEPT = timedelta(days=7)
_BUILDER = "tools"


class Images:
    def __init__(self, api: Api, instances: Instances, project: str, base: str | None) -> None:
        self._api, self._instances, self._base = api, instances, base
        self._snapshots, self._tools = f"cardcrew.{project}.", f"cardcrew-tools.{project}."
        self._among_processes = toolkit.cache() / f"tools-{project}.lock"
        self._building, self._pulling = asyncio.Lock(), asyncio.Lock()

    async def name(self) -> str:
        return self._base or (DEFAULT_ON_INCUS if await self._api.is_incus() else DEFAULT_ON_LXD)

    async def base(self) -> BaseImage:
        name = await self.name()
        pulled = "cardcrew-base." + name.replace(":", ".").replace("/", "-")
        async with self._pulling:
            known = await self._by_alias("")
            image = known.get(name) or known.get(pulled) or await self._fetch(name, pulled)
        if image["type"] != "container":
            raise Unavailable(f"The image {name} is for virtual machines. {ADVICE}")
        if image["architecture"] != (here := platform.machine()):
            raise Unavailable(
                f"The image {name} is for {image['architecture']}, not {here}. {ADVICE}"
            )
        return BaseImage(image["fingerprint"], image["architecture"])

    async def snapshots(self) -> dict[str, str]:
        found = await self._by_alias(self._snapshots)
        return {key: image["fingerprint"] for key, image in found.items()}

    async def fingerprint(self, key: str | None) -> str:
        if key is None:
            return (await self.base()).id
        if found := (await self.snapshots()).get(key):
            return found
        raise Missing(f"The snapshot {key} is gone.")

    async def snapshot(self, id: str, key: str) -> None:
        await self.remove(key)
        await self._publish(id, self._snapshots + key)

    async def remove(self, key: str) -> None:
        if fingerprint := (await self.snapshots()).get(key):
            for copy in (await self._by_alias(f"{self._tools}{fingerprint[:12]}.")).values():
                await self._delete(copy["fingerprint"])
            await self._delete(fingerprint)

    async def with_tools(self, source: str, tools: Mapping[str, Path]) -> str:
        """A copy that holds them, for members that cannot see this host's files."""
        facts = sorted((at, str(path), path.stat().st_mtime_ns) for at, path in tools.items())
        key = f"{source[:12]}.{sha256(str(facts).encode()).hexdigest()[:12]}"
        if image := (await self._by_alias(self._tools)).get(key):
            return str(image["fingerprint"])
        async with self._building, AsyncFileLock(self._among_processes):
            copies = await self._by_alias(self._tools)
            if key in copies:
                return str(copies[key]["fingerprint"])
            return await self._build(source, tools, self._tools + key)

    async def drop_unused_tools(self) -> None:
        for copy in (await self._by_alias(self._tools)).values():
            last = max(map(datetime.fromisoformat, (copy["last_used_at"], copy["uploaded_at"])))
            if datetime.now(UTC) - last > UNUSED_TOOLS_KEPT:
                await self._delete(copy["fingerprint"])

    async def _build(self, source: str, tools: Mapping[str, Path], alias: str) -> str:
        log.info("adding the tools to an image for the cluster")
        if left := await self._instances.find(_BUILDER):
            await self._instances.delete(left["name"])
        id = await self._instances.create(_BUILDER, source, {})
        try:
            for folder in sorted({up for at in tools for up in Path(at).parents[:-1]}):
                await self._api.push(id, str(folder), None, "directory", 0o755)
            for at, path in tools.items():
                await self._copy_in(id, path.resolve(), at)
            return await self._publish(id, alias)
        finally:
            await self._instances.delete(id)

    async def _copy_in(self, id: str, path: Path, at: str) -> None:
        if path.is_symlink():
            await self._api.push(id, at, bytes(path.readlink()), "symlink")
        elif path.is_dir():
            await self._api.push(id, at, None, "directory", 0o755)
            for child in path.iterdir():
                await self._copy_in(id, child, f"{at}/{child.name}")
        else:
            with path.open("rb") as file:
                mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
                await self._api.push(id, at, file, mode=mode)

    async def _publish(self, id: str, alias: str) -> str:
        body = {"source": {"type": "container", "name": id}, "aliases": [{"name": alias}]}
        made = await self._api.change("post", "images", {**body, "compression_algorithm": "none"})
        return str(made["fingerprint"])

    async def _delete(self, fingerprint: str) -> None:
        with suppress(Missing):
            await self._api.change("delete", f"images/{fingerprint}")

    async def _by_alias(self, prefix: str) -> dict[str, Json]:
        return {
            alias["name"].removeprefix(prefix): image
            for image in await self._api.get("images", recursion=1)
            for alias in image["aliases"] or ()
            if alias["name"].startswith(prefix)
        }

    async def _fetch(self, name: str, alias: str) -> Json:
        """A fingerprint, or `remote:alias` for a remote that the command-line client knows."""
        remote, _, there = name.partition(":")
        with suppress(Missing):
            if name.isalnum():
                return dict(await self._api.get(f"images/{name}"))
        client = "incus" if await self._api.is_incus() else "lxc"
        if (source := (await _remotes(client)).get(remote)) is None or not there:
            raise Unavailable(
                f"There is no image {name}, and `{client} remote list` shows no remote for it. "
                "Set container.image to an alias, a fingerprint or REMOTE:ALIAS."
            )
        log.info("pulling the image", image=name)
        source |= {"type": "image", "mode": "pull", "alias": there, "image_type": "container"}
        try:
            made = await self._api.change(
                "post", "images", {"source": source, "aliases": [{"name": alias}]}
            )
        except (Missing, Unavailable) as error:
            raise Unavailable(f"Cannot pull {name!r}. Check container.image. {error}") from error
        return dict(await self._api.get(f"images/{made['fingerprint']}"))


async def _remotes(client: str) -> dict[str, Json]:
    if shutil.which(client) is None:
        return {}
    argv = [client, "remote", "list", "--format=json"]
    done = await asyncio.to_thread(subprocess.run, argv, capture_output=True, input=b"")
    listed = json.loads(done.stdout) if done.returncode == 0 else {}
    return {name: {"server": r["Addr"], "protocol": r["Protocol"]} for name, r in listed.items()}

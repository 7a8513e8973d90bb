"""Submodules, each in a bare mirror of its own. Only the base branch says where they come from."""

import asyncio
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from policies.errors import Refused, Unavailable
from runner.git.mirror import Mirror
from runner.git.remotes import locate

SUBMODULE_LIMIT = 200
REST_SECONDS = 600
"""How long another host is left alone after a failure, so that it delays one session at most."""
_OUTAGE = re.compile(r"error: (408|429|5\d\d)|connect|timed out|early EOF|resolve|No space", re.I)


@dataclass(frozen=True)
class Part:
    """One repository of a checkout."""

    mirror: Mirror
    commit: str
    """What to check out."""
    trusted: str | None
    """The commit that the base branch has for it. No other's addresses are ever read."""
    present: str | None = None
    """The commit that the container's image has already."""
    parent: str = ""
    path: str = ""
    """Like `parent`, from the top of the checkout."""
    name: str = ""

    @property
    def commits(self) -> list[str]:
        """The base branch's too, so that it can be merged in."""
        return list(dict.fromkeys(filter(None, (self.commit, self.trusted))))


class Submodules:
    def __init__(self, mirror: Mirror) -> None:
        self._folder = mirror.folder / "submodules"
        self._fetching = asyncio.Lock()
        self._failed: dict[str, tuple[float, str]] = {}

    async def below(self, top: Part) -> tuple[list[Part], list[str]]:
        """All of them, parents first, and a sentence for each that cannot be had.

        An outage of the forge is raised instead, since waiting mends it.
        """
        parts, gaps = [top], []
        for parent in parts:
            named = await _named(parent)
            if not named:
                continue
            pinned, trusted, present = [
                await _pins(parent.mirror, commit, named)
                for commit in (parent.commit, parent.trusted, parent.present)
            ]
            for own_path, commit in pinned.items():
                name, address = named[own_path]
                path = f"{parent.path}/{own_path}".lstrip("/")
                try:
                    if len(parts) > SUBMODULE_LIMIT:
                        raise Refused(f"Only {SUBMODULE_LIMIT} submodules are fetched.")
                    mirror = self._mirror(parent.mirror, address)
                    base, had = trusted.get(own_path), present.get(own_path)
                    await self._obtain(mirror, filter(None, (commit, base)))
                except Refused as error:
                    gaps.append(f"The submodule {path} could not be fetched. {error}")
                    continue
                had = had if had and await mirror.has(had) else None
                parts.append(Part(mirror, commit, base, had, parent.path, path, name))
        return parts[1:], gaps

    def prune(self, needed: Collection[Part], unused_since: float) -> None:
        for folder in set(self._folder.glob("*")) - {part.mirror.folder for part in needed}:
            if folder.stat().st_mtime < unused_since:
                shutil.rmtree(folder, ignore_errors=True)

    def _mirror(self, parent: Mirror, address: str) -> Mirror:
        remote = locate(parent.remote, address)
        # What the token fetched is kept apart from what anyone may have.
        key = sha256(f"{remote.url} {bool(remote.authorization)}".encode()).hexdigest()
        return Mirror(self._folder / f"{key[:16]}.git", remote)

    async def _obtain(self, mirror: Mirror, commits: Iterable[str]) -> None:
        async with self._fetching:
            if not (mirror.folder / "objects").exists():
                self._folder.mkdir(exist_ok=True)
                await mirror.git("init", "--quiet", "--bare", "--template=")
            mirror.folder.touch()
            for commit in commits:
                if not await mirror.has(commit):
                    await self._fetch(mirror, commit)

    async def _fetch(self, mirror: Mirror, commit: str) -> None:
        until, reason = self._failed.get(mirror.remote.url, (0, ""))
        if time.monotonic() < until:
            raise Refused(reason)
        try:
            await mirror.fetch()
        except Unavailable as error:
            if not mirror.remote.authorization:
                self._failed[mirror.remote.url] = time.monotonic() + REST_SECONDS, str(error)
            elif _OUTAGE.search(str(error).replace(mirror.remote.url, "")):
                raise
            raise Refused(f"Check that it has not moved, and may be read: {error}") from error
        if not await mirror.has(commit):
            with suppress(Unavailable):  # It may be on a tag, or in a pull request.
                await mirror.fetch(f"{commit}:refs/pinned/{commit}")
            if not await mirror.has(commit):
                raise Refused(f"Its repository has no commit {commit[:10]}.")


async def _named(part: Part) -> dict[str, tuple[str, str]]:
    """Names and addresses, by path."""
    if part.trusted is None:
        return {}
    source = ("--no-includes", "--blob", f"{part.trusted}:.gitmodules")
    listed = await part.mirror.git("config", *source, "-z", "--get-regexp", "^submodule", ok=(0, 1))
    modules: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry in listed.text.split("\0")[:-1]:
        key, _, value = entry.partition("\n")
        name, _, field = key.removeprefix("submodule.").rpartition(".")
        modules[name][field] = value
    return {
        module["path"].rstrip("/"): (name, module["url"])
        for name, module in modules.items()
        if module.get("path") and module.get("url") and module.get("update") != "none"
    }


async def _pins(mirror: Mirror, commit: str | None, paths: Collection[str]) -> dict[str, str]:
    if commit is None:
        return {}
    inside = [path for path in paths if not path.startswith("/") and ".." not in path.split("/")]
    listed = await mirror.git("--literal-pathspecs", "ls-tree", "-z", commit, "--", *inside)
    pins = re.findall(r"(?:^|\0)160000 commit (\w+)\t([^\0\n]+)(?=\0)", listed.text)
    return {path: id for id, path in pins if path in inside}

"""LFS objects, kept beside a mirror's own. Only the base branch says where their server is."""

import asyncio
import hashlib
import mmap
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from boards.protocols import Remote
from policies.errors import Refused, Unavailable
from policies.pulls import Fork
from policies.sessions import Cause, Failed, Kept
from runner.git.lfs_server import Server
from runner.git.mirror import Mirror
from runner.git.remotes import locate
from runner.git.submodules import Part

FETCH_LIMIT = 4 * 2**30
"""For each repository of a checkout. The smallest objects go first."""
_LOST = (
    "The commits hold LFS pointers whose content is missing. Add the files themselves, or take "
    "these pointers out of every commit: {}."
)
_POINTER = re.compile(
    rb" blob \d+\nversion https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize ([1-9]\d{0,17})\n"
)


def place(id: str) -> str:
    """Where git-lfs keeps an object, below `.git/lfs/objects`."""
    return f"{id[:2]}/{id[2:4]}/{id}"


async def is_used(mirror: Mirror, *commits: str) -> bool:
    search = ("grep", "-q", "filter=lfs", *commits, "--", ":(glob)**/.gitattributes")
    return not (await mirror.git(*search, ok=(0, 1))).status


async def pointers(mirror: Mirror, *revisions: str) -> dict[str, int]:
    """Sizes by id, for every pointer that these revisions reach."""
    small = ("--filter=blob:limit=200", "--filter=object:type=blob", "--filter-provided-objects")
    blobs = await mirror.git("rev-list", "--objects", "--no-object-names", *small, *revisions)
    contents = await mirror.git("cat-file", "--batch", stdin=blobs.raw)
    return {id.decode(): int(size) for id, size in _POINTER.findall(contents.raw)}


async def fetch(part: Part) -> tuple[list[Path], list[str]]:
    """The objects that the container lacks, and a sentence if some cannot be had."""
    mirror, trees = part.mirror, [f"{commit}^{{tree}}" for commit in part.commits]
    had = [f"^{part.present}^{{tree}}"] if part.present else []
    wanted = await pointers(mirror, *trees, *had)
    absent, total, reason = {}, 0, ""
    for id, size in sorted(wanted.items(), key=lambda each: each[1]):
        if (total := total + size) > FETCH_LIMIT:
            del wanted[id]
            reason = f"Only {FETCH_LIMIT // 2**30} GiB are fetched."
        elif not _path(mirror, id).exists():
            absent[id] = size
    on_forge = False
    try:
        if absent:
            remote = await _server(mirror, part.trusted)
            on_forge = bool(remote.authorization)
            async with Server(remote) as server:
                await server.download(absent, lambda id: _storing(mirror, id))
    except (Refused, Unavailable) as error:
        if on_forge and isinstance(error, Unavailable):  # Waiting mends that.
            raise
        reason = str(error)
    found = [path for id in wanted if (path := _path(mirror, id)).exists()]
    for path in found:
        path.touch()  # So that it is not pruned on its way into the container.
    where = f" in {part.path}" if part.path else ""
    return found, [f"Some LFS files{where} are left as pointers. {reason}"] if reason else []


async def lacking(mirror: Mirror, commit: str) -> list[str]:
    """The objects of unpushed commits that are not on the host."""
    new = await pointers(mirror, commit, "--not", "--remotes")
    return [id for id in new if not _path(mirror, id).exists()]


def take(mirror: Mirror, archive: IO[bytes], ids: Iterable[str]) -> None:
    """From a container, so nothing in the archive is trusted."""
    wanted = set(ids)
    try:
        with tarfile.open(fileobj=archive, mode="r:") as tar:
            for member in tar:
                id = member.name.rpartition("/")[2]
                plain = member.isfile() and not member.issparse()
                if id in wanted and plain and (source := tar.extractfile(member)):
                    with _storing(mirror, id) as file:
                        shutil.copyfileobj(source, file)
    except tarfile.TarError as error:
        raise Refused(f"The LFS objects could not be read: {error}.") from error


async def publish(
    mirror: Mirror, kept: Kept, base: str, secrets: Mapping[str, str], fork: Fork | None = None
) -> Failed | None:
    """Upload what the unpushed commits point to, or say why it must not leave the host."""
    new = await pointers(mirror, kept.commit, "--not", "--remotes")
    # Given a mere id, a forge may link in an object from any repository that the bot can read.
    held = {id: _path(mirror, id) for id in new if _path(mirror, id).exists()}
    if (lost := new.keys() - held) and await is_used(mirror, kept.commit):
        # People answer for the pointers that they pushed, and a rebase or a revert repeats those.
        lost -= (await pointers(mirror, kept.root, "--remotes")).keys()
        if lost:
            return Failed(Cause.UNUSABLE_WORK, _LOST.format(", ".join(sorted(lost)[:10])))
    if found := await asyncio.to_thread(_secrets_in, held.values(), secrets):
        return Failed(Cause.SECRET, ", ".join(found))
    if held:
        own = await _server(mirror, await mirror.tip(base))
        servers = [own]
        if fork and own == _default(mirror.remote):  # Then the fork has a store of its own.
            servers.append(_default(locate(mirror.remote, fork.url)))
        for remote in servers:
            async with Server(remote) as server:
                await server.upload(held)
    return None


async def prune(part: Part, unused_since: float) -> None:
    """Keep the objects of this commit, and those of all work that is not pushed."""
    mirror = part.mirror
    if old := [p for p in mirror.folder.glob("lfs/*") if p.stat().st_mtime < unused_since]:
        needed = await pointers(mirror, f"{part.commit}^{{tree}}")
        needed |= await pointers(mirror, "--glob=refs/kept/*", "--not", "--remotes")
        for path in old:
            if path.name not in needed and path.stat().st_mtime < unused_since:
                path.unlink()


def _path(mirror: Mirror, id: str) -> Path:
    return mirror.folder / "lfs" / id


@contextmanager
def _storing(mirror: Mirror, id: str) -> Iterator[IO[bytes]]:
    """What is written becomes the object only if it is that object."""
    path = _path(mirror, id)
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:
        yield file
        file.seek(0)
        if hashlib.file_digest(file, "sha256").hexdigest() != id:
            raise Refused(f"The LFS object {id[:10]} does not match its id.")
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(file.name)


async def _server(mirror: Mirror, trusted: str | None) -> Remote:
    if trusted:
        source = ("--no-includes", "--blob", f"{trusted}:.lfsconfig")
        if address := (await mirror.git("config", *source, "lfs.url", ok=(0, 1))).text:
            return locate(mirror.remote, address)
    return _default(mirror.remote)


def _default(remote: Remote) -> Remote:
    return replace(remote, url=f"{remote.url.removesuffix('.git')}.git/info/lfs")


def _secrets_in(paths: Iterable[Path], secrets: Mapping[str, str]) -> list[str]:
    found: set[str] = set()
    for path in paths:
        if path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                found |= {name for name, value in secrets.items() if data.find(value.encode()) >= 0}
    return sorted(found)

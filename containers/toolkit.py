"""The programs that every container is given, so that its image needs nothing but glibc."""

import asyncio
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import platformdirs
import structlog
from filelock import FileLock

from policies.errors import Unavailable

log = structlog.get_logger()

KIT = "/opt/cardcrew/kit"
GLIBC = "2.28"

# Each package, and which of its files are kept. The libraries that those need come along.
_PACKAGES = {
    "bash": r"bin/bash",
    "coreutils": r"bin/.*",
    "findutils": r"bin/(find|xargs)",
    "git >=2.38,<3": r"bin/git(-.*-pack)?|(libexec|share)/git-core/.*",
    "git-lfs": r"bin/git-lfs",
    "grep": r"bin/grep",
    "gzip": r"bin/gzip",
    "libcap": r"sbin/capsh",
    "sed": r"bin/sed",
    "socat": r"bin/socat1?",
    "tar": r"bin/tar",
    "tini": r"bin/tini",
    "util-linux": r"bin/(flock|mount|prlimit|script|setsid)",
}
_NOT_NEEDED = {"perl", "pip", "python", "setuptools", "tk", "wheel"}


def cache() -> Path:
    return platformdirs.user_cache_path("cardcrew")


def folder() -> Path:
    recipe = sha256(f"{_PACKAGES} {KIT} {GLIBC}".encode()).hexdigest()[:8]
    return cache() / f"toolkit-{platform.machine()}-{recipe}"


async def installed() -> Path:
    """Its folder on the host. The solver runs in a child, which takes its memory with it."""
    if not folder().exists():
        log.info("installing the containers' toolkit from conda-forge", into=str(folder()))
        argv = [sys.executable, "-P", "-m", __name__]
        child = await asyncio.create_subprocess_exec(*argv, stderr=subprocess.PIPE)
        _, stderr = await child.communicate()
        if child.returncode:
            cause = stderr.decode(errors="replace").strip()[-600:]
            raise Unavailable(f"Cannot install the toolkit from conda-forge in {cache()}: {cause}")
    return folder()


def _install() -> None:
    cache().mkdir(parents=True, exist_ok=True)
    with FileLock(cache() / "toolkit.lock"), tempfile.TemporaryDirectory(dir=cache()) as scratch:
        if folder().exists():
            return
        whole, kept = Path(scratch, "whole").resolve(), Path(scratch, "kept")
        asyncio.run(_download(whole))
        programs = list(_programs(whole))
        for path in programs:
            (kept / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(whole / path, kept / path, follow_symlinks=False)
        (kept / "lib").mkdir()
        for library in _libraries(whole, programs):
            shutil.copy(library, kept / "lib")
        (kept / "bin/sh").symlink_to("bash")
        _link_twins(kept)
        subprocess.run(["chmod", "-R", "u=rwX,go=rX", kept], check=True)
        kept.rename(folder())


async def _download(into: Path) -> None:
    import rattler

    # For the oldest image that is supported, and not for this host.
    oldest = rattler.VirtualPackageOverrides(libc=rattler.Override.string(GLIBC))
    system = rattler.VirtualPackage.detect(oldest)
    records = await rattler.solve(["conda-forge"], list(_PACKAGES), virtual_packages=system)
    needed = [record for record in records if record.name.normalized not in _NOT_NEEDED]
    await rattler.install(needed, into, alternative_target_prefix=KIT, show_progress=False)


def _programs(whole: Path) -> Iterator[str]:
    wanted = {spec.split()[0]: pattern for spec, pattern in _PACKAGES.items()}
    for record in whole.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if pattern := wanted.get(package["name"]):
            yield from (path for path in package["files"] if re.fullmatch(pattern, path))


def _libraries(whole: Path, programs: list[str]) -> set[str]:
    said = subprocess.run(["ldd", *programs], cwd=whole, env={}, capture_output=True, text=True)
    return set(re.findall(rf"=> ({re.escape(str(whole))}/.+) \(0x", said.stdout))


def _link_twins(kit: Path) -> None:
    """Git alone is there under more than a hundred names."""
    first: dict[bytes, Path] = {}
    for path in sorted(kit.rglob("*")):
        if path.is_file() and not path.is_symlink():
            twin = first.setdefault(sha256(path.read_bytes()).digest(), path)
            if twin != path:
                path.unlink()
                path.symlink_to(os.path.relpath(twin, path.parent))


if __name__ == "__main__":
    try:
        _install()
    except Exception as error:  # Rattler's errors share no base class.
        sys.exit(str(error))

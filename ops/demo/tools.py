"""Gitea, git and bubblewrap from conda-forge, so that the demo needs nothing installed."""

import asyncio
import os
from pathlib import Path

import platformdirs
from filelock import FileLock

from policies.errors import SetupError

PACKAGES = ("gitea 1.25.*", "git >=2.38", "bubblewrap")


def tools_folder() -> Path:
    return platformdirs.user_cache_path("cardcrew") / "tools-1"


def are_installed() -> bool:
    return (tools_folder() / "complete").exists()


def install() -> str:
    """Once. Returns a PATH that has them."""
    folder = tools_folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not are_installed():
            asyncio.run(_install(folder))
            (folder / "complete").touch()
    return os.pathsep.join((str(folder / "bin"), os.environ.get("PATH", os.defpath)))


async def _install(folder: Path) -> None:
    import rattler

    try:
        here = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], list(PACKAGES), virtual_packages=here)
        await rattler.install(records, target_prefix=folder, show_progress=False)
    except Exception as error:  # Its errors share no base class.
        raise SetupError(
            f"Cannot install Gitea from conda-forge ({error}). Check the network, and try again."
        ) from error

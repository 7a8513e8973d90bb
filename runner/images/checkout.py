"""Bringing a container's checkout to a commit, with its submodules and LFS objects."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from containers.container import Container
from containers.protocol import WORKSPACE
from runner.git import lfs
from runner.git.mirror import Mirror
from runner.git.submodules import Part, Submodules
from runner.images.record import Built

SUBMODULE_LIST = ".git/cardcrew-submodules"
NO_HOOKS = "export GIT_CONFIG_PARAMETERS=\"'core.hooksPath=/dev/null' 'core.fsmonitor='\""
"""`setup` may have pointed git at hooks in the checkout, which anyone's commit can fill."""
_CARGO = ".cardcrew/cargo"

# Beside ~/.gitconfig, which is left to `setup`. The filter works offline, from .git/lfs.
_GIT_SETTINGS = b"""
[safe]
directory = *
[filter "lfs"]
process = git-lfs filter-process
required = true
[lfs]
url = file:///dev/null
skipDownloadErrors = true
"""
_CHECK_OUT = f"""
{NO_HOOKS}; cargo=$HOME/{_CARGO}; cd {WORKSPACE}
: >>"$HOME/.gitconfig"; git config --global user.name "$1"; git config --global user.email "$2"
advance() {{ # An image's checkout is clean, so only the paths that differ need a look.
  {{ [ -n "$1" ] && git read-tree -m -u "$1" HEAD 2>/dev/null; }} || git reset -q --hard
}}
take() {{
  git index-pack --stdin <"$cargo/$1/pack" >/dev/null
  git update-ref --stdin <"$cargo/$1/refs"
  [ -d "$cargo/$1/lfs" ] || {{ advance "$3"; return; }}
  cp -rlf "$cargo/$1/lfs" "$2" 2>/dev/null || cp -rf "$cargo/$1/lfs" "$2"
  mkdir -p "$2/info"; : >"$2/info/attributes"; git reset -q --hard
  # A file that was committed past LFS would look changed from the start.
  git grep -zL --cached '^oid sha256:' -- ':(attr:filter=lfs)' | tr '\\n\\0' '?\\n' |
    sed 's/[][*\\\\ "]/?/g; s|.*|/& -filter|' >"$cargo/plain"
  cp "$cargo/plain" "$2/info/attributes"; git lfs checkout >/dev/null 2>&1 || true
}}
if [ -d .git ]; then
  git for-each-ref --format='delete %(refname)' | git update-ref --no-deref --stdin
  git symbolic-ref HEAD "refs/heads/$3"
  [ ! -s {SUBMODULE_LIST} ] || grep -vxFf "$cargo/submodules" {SUBMODULE_LIST} |
    while IFS= read -r gone; do rm -rf "./$gone"; done
else
  git init -q -b "$3"
fi
take 0 .git "$4"; cp "$cargo/submodules" {SUBMODULE_LIST}; shift 4; n=0
while [ $# -gt 0 ]; do
  cd "{WORKSPACE}/$1"; git config "submodule.$3.url" "$4"
  own=$(git rev-parse --absolute-git-dir)/modules/$3; mkdir -p "$own"; cd "{WORKSPACE}/$2"
  if [ -e .git ]; then own=$(git rev-parse --absolute-git-dir)
  else rm -rf "$own"; git init -q -b main --separate-git-dir "$own"; fi
  n=$((n + 1)); take $n "$own" ""; shift 4
done
rm -rf "$cargo"
"""


@dataclass(frozen=True)
class Cargo:
    """What a container needs for one checkout."""

    parts: list[Part]
    files: dict[str, bytes | Path]
    gaps: list[str]
    """A sentence for each thing that could not be had."""
    on_top_of: str
    """The commit of the container's image, if it has one."""

    async def deliver(self, container: Container, branch: str) -> None:
        top, *below = self.parts
        bot = top.mirror.remote
        args = [word for p in below for word in (p.parent, p.path, p.name, p.mirror.remote.url)]
        own = bot.name, bot.email, branch, self.on_top_of
        await container.put(self.files, _CHECK_OUT, *own, *args)


async def gather(
    submodules: Submodules, top: Part, refs: Mapping[str, str], image: Built | None, folder: Path
) -> Cargo:
    """The packs are written to `folder`. They leave out what the container's image has."""
    have = image.commit if image and await top.mirror.has(image.commit) else None
    top = replace(top, present=have if image and image.whole else None)
    packing = asyncio.create_task(_pack(top.mirror, refs.values(), have, folder / "0"))
    try:
        below, gaps = await submodules.below(top)
        files: dict[str, bytes | Path] = {
            "submodules": "".join(f"{part.path}\n" for part in below).encode(),
            "0/refs": "".join(f"update refs/{ref} {id}\n" for ref, id in refs.items()).encode(),
        }
        for n, part in enumerate([top, *below]):
            files[f"{n}/pack"] = folder / str(n)
            if await lfs.is_used(part.mirror, *part.commits):
                objects, missing = await lfs.fetch(part)
                files |= {f"{n}/lfs/objects/{lfs.place(path.name)}": path for path in objects}
                files[f"{n}/lfs/used"] = b""
                gaps += missing
            if part is not top:
                await _pack(part.mirror, part.commits, part.present, folder / str(n))
                pins = "".join(f"update refs/remotes/pinned/{id} {id}\n" for id in part.commits)
                files[f"{n}/refs"] = f"{pins}option no-deref\nupdate HEAD {part.commit}\n".encode()
    finally:
        await packing
    placed = {f"{_CARGO}/{path}": content for path, content in files.items()}
    return Cargo([top, *below], placed | {".config/git/config": _GIT_SETTINGS}, gaps, have or "")


async def _pack(mirror: Mirror, commits: Iterable[str], have: str | None, into: Path) -> None:
    revisions = [*commits, *([f"^{have}"] if have else [])]
    with into.open("wb") as pack:
        options = ("--quiet", "--revs", "--delta-base-offset", "--stdout")
        await mirror.git("pack-objects", *options, stdin="\n".join(revisions).encode(), stdout=pack)

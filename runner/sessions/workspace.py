"""Taking commits, LFS objects and screenshots out of a container."""

import asyncio
import io
import re
import tarfile
import tempfile
from contextlib import suppress
from hashlib import sha256

from containers.container import Container
from containers.protocol import WORKSPACE
from policies.errors import Refused
from policies.sessions import Kept
from runner.git import intake, lfs
from runner.images.checkout import SUBMODULE_LIST
from runner.project import Project
from runner.settings.repo import CI_PATHS
from runner.store.tables import Start

PACK_LIMIT = 256 * 2**20
LFS_LIMIT = 2**30
SCREENSHOT_LIMIT = 10 * 2**20
SCREENSHOTS = 10

_COMMIT_THE_REST = f"""
set -e; cd {WORKSPACE}
# A git that was killed leaves its locks.
find .git -name objects -prune -o -name '*.lock' -type f -exec rm -f {{}} +
git() {{ # An image has git judge files by their size and time alone, which can miss a move.
  command git -c core.hooksPath=/dev/null -c core.fsmonitor= -c commit.gpgSign=false \\
    -c core.checkStat=default -c core.trustCTime=true "$@"
}}
submodules() {{
  [ ! -s {SUBMODULE_LIST} ] || while IFS= read -r path; do
    [ ! -e "./$path/.git" ] || "$@" "$path"
  done <{SUBMODULE_LIST}
}}
untouched() {{
  git -C "./$1" diff --quiet --ignore-submodules HEAD &&
    [ -z "$(git -C "./$1" rev-list -1 HEAD --not --remotes)" ] && return
  echo "The submodule $1 was changed inside, which cannot be pushed. Undo that." >&2; exit 1
}}
pin() {{ # A merge leaves a submodule's files behind, and adding them would undo it.
  printf '0 %s\\t%s\\0' "$(git rev-parse HEAD | tr 1-9a-f 0)" "$1"
  git --literal-pathspecs ls-files -sz -- "$1"
}}
submodules untouched
# Halfway through a rebase, HEAD lacks commits that the branch still has.
[ ! -d .git/rebase-merge ] && [ ! -d .git/rebase-apply ] || git rebase --abort >&2
if git rev-parse -q --verify "refs/heads/$1" >/dev/null && ! git merge-base --is-ancestor "$1" HEAD
then # The agent went to another commit. Neither its work there nor the branch's may be dropped.
  if [ -z "$(git rev-list -1 HEAD --not "refs/heads/$1" --remotes --)" ]; then
    git switch -q "$1"
  elif ! git merge-base --is-ancestor "refs/heads/$1" "refs/remotes/origin/$2"; then
    echo "HEAD and the branch $1 each have commits that the other lacks." >&2; exit 1
  fi
fi
clones() {{ git ls-files --others --exclude-standard | sed -n 's|/$||p'; }}
if cloned=$(clones | grep -vxFf {SUBMODULE_LIST}); then
  echo "$cloned is a repository of its own. Remove it, or its .git." >&2; exit 1
fi
submodules pin >.git/pins; git add -A; git update-index -z --index-info <.git/pins
if ! git diff --cached --quiet || [ -e .git/MERGE_HEAD ]; then
  git commit -q -m "Add work that was left uncommitted" >&2
fi
git rev-parse HEAD; [ ! -d .git/lfs/objects ] || echo lfs
"""
_LFS_OBJECTS = f"""
cd {WORKSPACE}/.git/lfs/objects
while read -r path; do [ ! -f "$path" ] || echo "$path"; done | tar -chf - -T -
"""
_PACK = f'cd {WORKSPACE} && printf "%s\\n" "$@" | git pack-objects -q --revs --stdout'
_SCREENSHOTS = """
cd "$HOME/screenshots" 2>/dev/null || exit 0
find . -maxdepth 1 -type f -size "-$1k" \\( -iname '*.png' -o -iname '*.jp*g' -o -iname '*.gif' \\
  -o -iname '*.webp' \\) | sort | head -n "$2" | tar -cf - -T -
"""


class Workspace:
    def __init__(self, project: Project, container: Container, base: str) -> None:
        self._project, self._container, self._base = project, container, base
        self._mirror = project.mirror
        self.folder = project.folders.workspace(container.name)

    async def take_commits(self, start: Start, branch: str) -> Kept | None:
        """Refused if they cannot be had, or cannot be used."""
        container, mirror = self._container, self._mirror
        said = await container.run(_COMMIT_THE_REST, branch, self._base)
        head, _, has_lfs = said.decode(errors="replace").strip().partition("\n")
        if not re.fullmatch(r"[0-9a-f]{40,64}", head):
            raise Refused("The checkout has no usable HEAD.")
        if not await mirror.has(head):
            with tempfile.TemporaryFile(dir=self.folder) as pack:
                new = head, f"^{start.commit}", f"^{start.base}"
                await container.copy(pack, PACK_LIMIT, _PACK, *new, what="The pack of new commits")
                pack.seek(0)
                await intake.unpack(mirror, pack)
            if await mirror.resolve(head) != head:
                raise Refused("The checkout did not give up its commits.")
        head = await intake.defused(mirror, head, start.commit)
        guarded = (*CI_PATHS, *self._project.settings.repo.guarded_paths)
        kept = await intake.describe(mirror, head, start.root, branch, start.base, guarded)
        if kept:
            if has_lfs:
                await self._take_lfs_objects(kept.commit)
            await mirror.keep(container.name, kept.commit)
        return kept

    async def _take_lfs_objects(self, commit: str) -> None:
        if ids := await lfs.lacking(self._mirror, commit):
            wanted = io.BytesIO("".join(f"{lfs.place(id)}\n" for id in ids).encode())
            with tempfile.TemporaryFile(dir=self.folder) as archive:
                await self._container.copy(
                    archive, LFS_LIMIT, _LFS_OBJECTS, stdin=wanted, what="What is new in LFS"
                )
                archive.seek(0)
                await asyncio.to_thread(lfs.take, self._mirror, archive, ids)

    async def take_screenshots(self) -> tuple[str, ...]:
        archive, names = io.BytesIO(), []
        limits = (str(SCREENSHOT_LIMIT // 1024), str(SCREENSHOTS))
        with suppress(Refused, tarfile.TarError):
            await self._container.copy(
                archive, SCREENSHOTS * SCREENSHOT_LIMIT, _SCREENSHOTS, *limits
            )
            archive.seek(0)
            with tarfile.open(fileobj=archive, mode="r:") as tar:
                for member in tar.getmembers()[:SCREENSHOTS]:
                    if (
                        member.isfile()
                        and not member.issparse()
                        and (file := tar.extractfile(member))
                    ):
                        names.append(self._keep_screenshot(member.name, file.read()))
        return tuple(names)

    def _keep_screenshot(self, path: str, content: bytes) -> str:
        # The content is in the name, so that a new picture is never taken for one already sent.
        stem, _, suffix = re.sub(r"[^A-Za-z0-9.-]+", "-", path).strip(".-")[-80:].rpartition(".")
        name = f"{stem}-{sha256(content).hexdigest()[:8]}.{suffix.lower()}"
        (self.folder / "screenshots").mkdir(exist_ok=True)
        (self.folder / "screenshots" / name).write_bytes(content)
        return name

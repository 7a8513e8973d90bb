"""Making an image: the base branch's checkout, and all that `setup` adds to it."""

import asyncio
import io
import json
import shutil
import tempfile
import time
import uuid
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import structlog

from containers.container import Container
from containers.gateway import Gateway
from containers.protocol import HOME, WORKSPACE, Ability, Backend, ContainerSpec
from policies.errors import Refused
from runner import clock
from runner.environment import Secrets
from runner.folders import Folders
from runner.git import lfs
from runner.git.mirror import Mirror
from runner.git.submodules import Part, Submodules
from runner.images import checkout, commands, hosts, inputs
from runner.images.record import Built
from runner.images.secrets import tokens_in
from runner.settings.file import Settings

log = structlog.get_logger()

MANY_FILES = 1000
"""Fewer are checked out faster than an image would repay."""
LEARNED_LIMIT = 200
LOG_LIMIT = 16 * 2**20
PROGRESS_SECONDS = 5

_MARK = "/opt/cardcrew/before-setup"
# Java takes root's home from /etc/passwd, whatever HOME says.
_BEFORE_SETUP = f"""
for cache in .m2 .gradle .ivy2; do
  [ -e /root/$cache ] || {{ mkdir -p /root {HOME}/$cache; ln -s {HOME}/$cache /root/; }}
done
: >{_MARK}
"""
_FIND_SECRETS = f"""
set -eo pipefail; wanted=$(mktemp -p /tmp); cat >"$wanted"
find / \\( -path /proc -o -path /sys -o -path /dev -o -path /opt/cardcrew -o -path "$wanted" \\) \\
  -prune -o -type f -cnewer {_MARK} \\
  -exec sh -c 'grep -lFf "$0" "$@"; [ $? -le 1 ]' "$wanted" {{}} + | sed -n 1,10p
rm "$wanted"
"""
# An image keeps a file's size and time, but not its inode. Git reads again every file that is
# not older than the index by a second.
_SEAL = f"""
set -e; {checkout.NO_HOOKS}; cd {WORKSPACE}; sleep 1
{{ echo .; cat {checkout.SUBMODULE_LIST}; }} | while IFS= read -r path; do
  git -C "./$path" reset -q --hard
  git -C "./$path" config core.checkStat minimal; git -C "./$path" config core.trustCTime false
done
"""


@dataclass(frozen=True)
class Builder:
    settings: Settings
    secrets: Secrets
    folders: Folders
    mirror: Mirror
    containers: Backend

    @cached_property
    def submodules(self) -> Submodules:
        return Submodules(self.mirror)

    @cached_property
    def _inputs(self) -> inputs.Inputs:
        return inputs.Inputs(self.mirror, self.settings.container.setup or "")

    def check(self) -> None:
        wanted, able = self.settings.container, self.containers.abilities
        for name, needed in ("setup", Ability.IMAGES), ("start", Ability.SERVICES):
            if getattr(wanted, name) and not {needed, Ability.ROOT} <= able:
                raise Refused(
                    f"container.{name} does not work on {wanted.backend}. "
                    "Set container.backend to docker or lxd."
                )

    async def recipe(self, commit: str) -> str:
        """It changes whenever the image must be built again."""
        wanted, base = self.settings.container, await self.containers.base()
        # A bare checkout is never wrong. It only falls behind, so it is renewed every week.
        made_of = await self._inputs.digest(commit) if wanted.setup else f"{clock.now():%G-%V}"
        recipe = [base.id, base.architecture, wanted.setup, sorted(wanted.secrets), made_of]
        return sha256(json.dumps(recipe).encode()).hexdigest()[:16]

    async def fits(self, image: Built, commit: str) -> bool:
        if Ability.IMAGES not in self.containers.abilities:
            return False
        recipe, kept = await asyncio.gather(self.recipe(commit), self.containers.images())
        return image.key.startswith(recipe) and image.key in kept

    async def is_worthwhile(self, commit: str) -> bool:
        if Ability.IMAGES not in self.containers.abilities:
            return False
        if self.settings.container.setup or await lfs.is_used(self.mirror, commit):
            return True
        if self.settings.container.backend == "lxd":  # It may copy the image for each container.
            return False
        paths = (await self.mirror.git("ls-tree", "-r", "--name-only", commit)).raw.splitlines()
        return len(paths) >= MANY_FILES or b".gitmodules" in paths

    async def prepare(self, container: Container, branch: str, commit: str, log_to: Path) -> Built:
        """Make this container what an image would hold. Refused, with the log, if that fails."""
        # Never an earlier image's key, since a container may still be using that image.
        began, key = time.monotonic(), f"{await self.recipe(commit)}-{uuid.uuid4().hex[:6]}"
        used: dict[str, None] = {}
        refused: dict[str, None] = {}
        rule = replace(
            hosts.for_setup(self.settings), used=used.setdefault, refused=refused.setdefault
        )
        folder = self.folders.gateway(container.name)
        async with aclosing(Gateway()) as gateway, gateway.serving(folder, hosts=rule):
            await self.containers.ensure(container.name, ContainerSpec({}, folder))
            gaps = await self._check_out(container, branch, commit)
            try:
                if command := self.settings.container.setup:
                    await self._set_up(container, command, commit, log_to)
            except Refused as error:
                line = hosts.allowing(self.settings, list(refused)[: hosts.ALERTS_AT_ONCE])
                advice = [f"It was refused a host. To allow it: {line}"] if refused else []
                raise Refused("\n".join([str(error), *gaps, *advice])) from error
        await container.run(_SEAL)
        learned = sorted(set(used) - set(rule.named))[:LEARNED_LIMIT]
        return Built(key, commit, clock.now(), time.monotonic() - began, tuple(learned), not gaps)

    async def discard(self, name: str) -> None:
        await self.containers.remove(name)
        shutil.rmtree(self.folders.gateway(name), ignore_errors=True)

    async def _check_out(self, container: Container, branch: str, commit: str) -> list[str]:
        refs = {f"heads/{branch}": commit, f"remotes/origin/{branch}": commit}
        with tempfile.TemporaryDirectory(dir=self.folders.gateway(container.name)) as scratch:
            top = Part(self.mirror, commit, trusted=commit)
            cargo = await checkout.gather(self.submodules, top, refs, None, Path(scratch))
            await cargo.deliver(container, branch)
        return cargo.gaps

    async def _set_up(self, container: Container, command: str, commit: str, log_to: Path) -> None:
        seconds, given = self.settings.container.setup_minutes * 60, self.secrets.for_setup
        await container.run(_BEFORE_SETUP, root=True)
        with log_to.open("w", buffering=1, encoding="utf-8") as file:
            shown = float("-inf")

            def heard(line: str) -> None:
                nonlocal shown
                if file.tell() < LOG_LIMIT:
                    print(line, file=file)
                if time.monotonic() - shown >= PROGRESS_SECONDS:
                    log.info("setup", says=line[:200])
                    shown = time.monotonic()

            output = container.stream(command, env={"HOME": HOME, **given}, root=True)
            await commands.follow(container, output, seconds, self.secrets, heard)
        await self.containers.halt(container.name)
        await self._refuse_leaks(container)
        await commands.hand_over(container)
        await container.run(f'{checkout.NO_HOOKS}; git -C {WORKSPACE} reset -q "$1"', commit)
        await commands.exclude_untracked(container)

    async def _refuse_leaks(self, container: Container) -> None:
        values = (v for name, v in self.secrets.values.items() if name in self.secrets.for_setup)
        telling = (part for v in values for part in (max(v.splitlines(), key=len), *tokens_in(v)))
        wanted = "\n".join(telling).encode()
        if wanted and (
            found := await container.run(_FIND_SECRETS, stdin=io.BytesIO(wanted), root=True)
        ):
            raise Refused(
                "It left one of container.secrets in these files, where agents would find it. "
                f"Have it remove them at its end.\n{found.decode(errors='replace').strip()}"
            )

"""Keeping one image that fits the base branch, and holding sessions back while there is none."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog

from containers.container import Container
from containers.hosts import HostRule
from containers.protocol import Ability
from policies.errors import Refused, ServiceError
from policies.holds import Hold, Reason
from policies.pulls import Base
from runner import clock, troubles
from runner.git import lfs
from runner.git.submodules import Part
from runner.images import hosts, record, visits
from runner.images.builder import Builder
from runner.images.record import Built
from runner.project import Project

log = structlog.get_logger()

SETUP, LOG = "setup", "setup.log"
PAUSES = tuple(timedelta(minutes=minutes) for minutes in (1, 10, 60, 360))
"""Between the tries of a setup that fails with the same inputs. A registry may have been down."""
SOON, AFTER_OUTAGE, HOURLY = (timedelta(minutes=minutes) for minutes in (1, 10, 60))
UNUSED_SECONDS = 3600
_STORES = ("lfs", "submodules")


class NotReady(Exception):
    """No image fits the base branch yet. A hold keeps sessions back until one does."""


@dataclass(frozen=True)
class _Setback:
    inputs: tuple[str, str]
    tries: int
    until: datetime | None
    """None if only new inputs lead to another try."""

    def after(self, error: Exception) -> "_Setback":
        if not isinstance(error, Refused):  # An outage or a full disk is no fault of the inputs.
            return replace(self, until=clock.now() + AFTER_OUTAGE)
        until = clock.now() + PAUSES[self.tries] if self.tries < len(PAUSES) else None
        return _Setback(self.inputs, self.tries + 1, until)


class Images:
    def __init__(self, project: Project, changed: Callable[[], None]) -> None:
        self._project, self._changed = project, changed
        self.builder = Builder(
            project.settings, project.secrets, project.folders, project.mirror, project.containers
        )
        self.current = record.read(project.folders)
        self._required = project.settings.container.setup is not None
        self._refusals = hosts.Refusals(project, changed)
        self._task: asyncio.Task[None] | None = None
        self._tip, self._next_look = "", clock.now()
        self._setback: _Setback | None = None

    @property
    def hosts(self) -> HostRule:
        rule = hosts.for_agents(self._project.settings, self.current if self._required else None)
        return replace(rule, refused=self._refusals.report)

    def reconcile(self, base: Base) -> None:
        due = base.tip != self._tip or clock.now() >= self._next_look
        if due and self._task is None and not self._is_held(Reason.PAUSED):
            self._tip, self._next_look = base.tip, clock.now() + HOURLY
            self._task = asyncio.create_task(self._look(base))

    async def fits(self, image: Built | None, base: str) -> bool:
        """Whether a session on this commit of the base branch may start from this image."""
        return await self.builder.fits(image, base) if image else not self._required

    def do_without(self) -> None:
        """A session has found that the image does not fit. Only with a `setup` must it wait."""
        self._look_again(timedelta(0))
        if self._required:
            if not self._is_held(Reason.SETUP_FAILED):
                self._hold_back()
            raise NotReady

    async def aclose(self) -> None:
        if task := self._task:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _look(self, base: Base) -> None:
        mirror = self._project.mirror
        try:
            try:
                if await mirror.tip(base.name) != base.tip:
                    await mirror.fetch()
                if commit := await mirror.tip(base.name):
                    await self._renew(base.name, commit)
            finally:
                self._lift(Reason.SETTING_UP)
            self._refusals.settle(self.hosts)
            await self._tidy(commit)
        except Exception as error:  # Sessions meet the same outage, and report it.
            troubles.warn("cannot look after the image", error)
            self._look_again(SOON)
        finally:
            self._task = None
            if self._next_look <= clock.now():  # A session asked meanwhile.
                self._changed()

    async def _renew(self, branch: str, commit: str) -> None:
        if not self._required:
            self._lift(Reason.SETUP_FAILED)
        if self.current is None or not await self.fits(self.current, commit):
            if not self._required and self.current:
                self._adopt(None)  # Sessions go on meanwhile, from the plain image.
            if await self.builder.is_worthwhile(commit) and not await self._try(branch, commit):
                return
        self._setback = None
        self._lift(Reason.SETUP_FAILED)

    async def _try(self, branch: str, commit: str) -> bool:
        """Any new commit counts as new inputs here, since it may mend a script that setup runs."""
        inputs, setback = (await self.builder.recipe(commit), commit), self._setback
        if setback is None or setback.inputs != inputs:
            setback = _Setback(inputs, 0, clock.now())
        if setback.until and setback.until <= clock.now():
            try:
                await self._build(branch, commit)
                return True
            except (ServiceError, OSError) as error:
                setback = self._setback = setback.after(error)
                self._report(self._project.secrets.redact(str(error)))
        if setback.until:
            self._look_again(setback.until - clock.now())
        return False

    async def _build(self, branch: str, commit: str) -> None:
        project, builder = self._project, self.builder
        if self._required:
            self._hold_back()
        log.info("building the image", commit=commit[:10])
        await builder.discard(SETUP)
        try:
            container = Container(project.containers, SETUP)
            built = await builder.prepare(container, branch, commit, project.folders.root / LOG)
            await project.containers.snapshot(SETUP, built.key)
            self._adopt(built)
        finally:
            await builder.discard(SETUP)
        log.info("the image is built", seconds=round(built.seconds), hosts=" ".join(built.hosts))

    async def _tidy(self, commit: str | None) -> None:
        project, builder = self._project, self.builder
        containers = project.containers
        await builder.discard(SETUP)  # Its worker may have been killed.
        await visits.sweep(builder)
        if Ability.IMAGES in containers.abilities:
            needed = {self.current.key} if self.current else set()
            for key in await containers.images() - needed:
                await containers.remove_image(key)
            if await containers.images() - needed:
                self._look_again(SOON)
        if commit and any((project.mirror.folder / each).exists() for each in _STORES):
            top, unused_since = Part(project.mirror, commit, commit), time.time() - UNUSED_SECONDS
            below, gaps = await builder.submodules.below(top)
            if not gaps:
                builder.submodules.prune(below, unused_since)
            for part in top, *below:
                await lfs.prune(part, unused_since)

    def _adopt(self, built: Built | None) -> None:
        record.write(self._project.folders, built)
        self.current = built

    def _look_again(self, after: timedelta) -> None:
        self._next_look = min(self._next_look, clock.now() + after)

    def _hold_back(self) -> None:
        minutes = round(self.current.seconds / 60) if self.current else 0
        detail = f"Last time it took {minutes} minutes." if minutes > 1 else ""
        self._project.holds.place(Hold(Reason.SETTING_UP, clock.now(), detail=detail))
        self._changed()

    def _report(self, failure: str) -> None:
        log.warning("the image was not built", reason=failure)
        if self._required:
            self._project.holds.place(Hold(Reason.SETUP_FAILED, clock.now(), detail=failure))
            self._changed()

    def _lift(self, reason: Reason) -> None:
        if self._is_held(reason):
            self._project.holds.lift(reason)
            self._changed()

    def _is_held(self, reason: Reason) -> bool:
        return any(hold.reason is reason for hold in self._project.holds.all())

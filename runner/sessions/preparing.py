"""Making a session's container: the image, the checkout, and the services."""

import asyncio
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import structlog

from containers.container import Container
from containers.protocol import ContainerSpec
from policies.errors import Missing, Unavailable
from policies.sessions import Checkout
from runner.git.submodules import Part
from runner.images import checkout, commands
from runner.images.keeper import Images
from runner.images.record import Built
from runner.project import Project
from runner.store.tables import Start

log = structlog.get_logger()


@dataclass(frozen=True)
class Prepared:
    """Where the session starts, and what the agent is told of its surroundings."""

    start: Start
    hosts: tuple[str, ...] = ()
    set_up: bool = False
    services: str | None = None
    """The command that brought them up."""
    services_failure: str | None = None
    submodules: bool = False
    gaps: tuple[str, ...] = ()


class Preparer:
    def __init__(self, project: Project, images: Images, container: Container, base: str) -> None:
        self._project, self._images, self._container, self._base = project, images, container, base

    async def prepare(
        self, spec: ContainerSpec, wanted: Checkout, stranded: Start | None
    ) -> Prepared:
        """A container with `stranded` work keeps its files. May raise `NotReady`."""
        project, settings = self._project, self._project.settings.container
        if stranded:
            await project.containers.ensure(self._container.name, spec)
        prepared = Prepared(stranded) if stranded else await self._renew(spec, wanted)
        services, failure = settings.start if wanted.services else None, None
        if services:
            failure = await commands.start(self._container, services, project.secrets, not stranded)
        for trouble in filter(None, (*prepared.gaps, failure and f"container.start: {failure}")):
            log.warning("a session lacks something", workspace=self._container.name, what=trouble)
        rule = self._images.hosts
        return replace(
            prepared,
            hosts=(*rule.named, *rule.learned),
            set_up=settings.setup is not None,
            services=services,
            services_failure=failure,
        )

    async def _renew(self, spec: ContainerSpec, wanted: Checkout) -> Prepared:
        images, mirror = self._images, self._project.mirror
        image, folder = images.current, self._project.folders.workspace(self._container.name)
        # The image nearly always fits, so the container is made while that is found out.
        creating = asyncio.create_task(self._create(spec, image))
        try:
            start, refs = await self._find(wanted)
            if not await images.fits(image, start.base):
                await asyncio.gather(creating, return_exceptions=True)
                images.do_without()
                image, creating = None, asyncio.create_task(self._create(spec, None))
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                top, submodules = Part(mirror, start.commit, start.base), images.builder.submodules
                cargo = await checkout.gather(submodules, top, refs, image, Path(scratch))
                await creating
                await cargo.deliver(self._container, wanted.branch)
        finally:
            await asyncio.gather(creating, return_exceptions=True)
        return Prepared(start, submodules=len(cargo.parts) > 1, gaps=tuple(cargo.gaps))

    async def _create(self, spec: ContainerSpec, image: Built | None) -> None:
        containers, name = self._project.containers, self._container.name
        await containers.remove(name)
        await containers.ensure(name, replace(spec, image=image.key if image else None))

    async def _find(self, wanted: Checkout) -> tuple[Start, dict[str, str]]:
        """Where the session starts, and its refs."""
        mirror = self._project.mirror
        await mirror.fetch()
        base, pushed = await mirror.tip(self._base), await mirror.tip(wanted.branch)
        if base is None:
            raise Unavailable(f"The base branch {self._base} is gone.")
        root = wanted.kept.root if wanted.kept else pushed or wanted.cut or base
        start = Start(wanted.kept.commit if wanted.kept else root, root, base)
        refs = {f"heads/{wanted.branch}": start.commit, f"remotes/origin/{self._base}": base}
        if pushed:
            refs[f"remotes/origin/{wanted.branch}"] = pushed
        if wanted.to_read:
            with suppress(Missing):
                pull = await self._project.forge.pull(wanted.to_read)
                with suppress(Unavailable):  # Its branch or its fork may be gone.
                    if pull.fork and pull.fork.url and not await mirror.has(pull.head):
                        await mirror.fetch_fork(pull.fork, pull.branch)
                with suppress(Unavailable):
                    await mirror.obtain(pull.head)
                    refs["remotes/pull-request/head"] = pull.head
        return start, refs

"""`cardcrew open`: a card's change in a container of its own, for a person to try."""

import asyncio
import re
import signal
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import typer
from pydantic import TypeAdapter

from boards.protocols import Forge
from containers.container import Container
from containers.gateway import Gateway
from containers.interactive import forwarding, terminal
from containers.protocol import Ability, ContainerSpec
from containers.route import DOOR_PORT, GATEWAY_PORT
from ops import logs
from ops.reports.sources import Source, source
from ops.wiring.containers import backend_for
from ops.wiring.services import services
from policies.errors import Missing, Refused, ServiceError, SetupError
from policies.jobs.work import Work
from policies.pulls import Base
from policies.routing import card_job
from runner.git.mirror import Mirror
from runner.git.submodules import Part
from runner.images import checkout, commands, hosts, record, visits
from runner.images.builder import Builder
from runner.loading import load_environment

PORT_LIMIT = 20
INTERRUPTED = 130
_LISTENING = re.compile(r":([0-9A-F]{4}) 0+:0000 0A ")


def open_card(config: Path, card: str, ports: Sequence[int]) -> int:
    """Returns the shell's status."""
    project = source(config)
    environment = load_environment(config.absolute(), project.settings.container.secrets)
    logs.configure(environment.secrets)

    async def work() -> int:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # Only once, so that an impatient second signal does not cut the clean-up short.
            loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        settings, folders = project.settings, project.folders
        containers = backend_for(config.absolute(), settings, environment, folders)
        async with services(settings, environment) as (_, forge):
            mirror, base = Mirror(folders.mirror, await forge.remote()), await forge.base()
            branch, commit = await _find(project, forge, card.strip().removeprefix("#"))
        builder = Builder(settings, environment.secrets, folders, mirror, containers)
        builder.check()
        await containers.check()
        await _obtain(mirror, base.tip, commit)
        async with visits.visit(builder) as container:
            return await _visit(builder, container, base, branch, commit, ports)

    with suppress(asyncio.CancelledError):
        return asyncio.run(work())
    return INTERRUPTED


async def _find(project: Source, forge: Forge, name: str) -> tuple[str, str]:
    """The branch and its commit. Work that is not pushed yet is the latest there is."""
    query = (
        "SELECT state FROM job WHERE name IN (:card, 'pull-' || :name) OR pull = :name"
        " ORDER BY name = :card DESC, asleep"
    )
    with project.reading() as db:
        given = {"card": card_job(name.upper()), "name": name}
        row = db.execute(query, given).fetchone() if db else None
        work = TypeAdapter(Work).validate_json(row[0]) if row else None
    if work and work.kept:
        return work.branch, work.kept.commit
    if work and work.adoption and work.adoption.commit != work.adoption.head:
        return work.branch, work.adoption.commit
    if work and not work.pull:
        raise SetupError(f"{name} has no change to try yet. Its commits come when a session ends.")
    with suppress(Missing):
        if (number := work.pull if work else name) and re.fullmatch("[0-9]+", number):
            pull = await forge.pull(number)
            return pull.branch or f"pull-{number}", pull.head
    raise SetupError(f"{name} is no pull request, and no card that the worker has worked on.")


async def _obtain(mirror: Mirror, *commits: str) -> None:
    """By id, so that no ref moves under a worker that runs meanwhile."""
    if not mirror.folder.exists():
        mirror.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        await mirror.open()
    for commit in commits:
        if not await mirror.has(commit):
            await mirror.fetch(commit)


async def _visit(
    builder: Builder,
    container: Container,
    base: Base,
    branch: str,
    commit: str,
    ports: Sequence[int],
) -> int:
    settings, folder = builder.settings, builder.folders.gateway(container.name)
    image = record.read(builder.folders)
    image = image if image and await builder.fits(image, base.tip) else None
    spec = ContainerSpec({}, folder, image.key if image else None)
    if settings.container.setup and image is None:
        _say("No image fits the base branch, so container.setup runs first.")
        try:
            image = await builder.prepare(container, base.name, base.tip, folder / "setup.log")
        except Refused as error:
            _say(str(error))
            raise SetupError("container.setup failed.") from error
    told = cache(lambda host: _say(f"Refused. To allow it: {hosts.allowing(settings, [host])}"))
    rule = replace(hosts.for_agents(settings, image), refused=told)
    async with aclosing(Gateway()) as gateway, gateway.serving(folder, hosts=rule):
        await builder.containers.ensure(container.name, spec)
        refs = {f"heads/{branch}": commit, f"remotes/origin/{base.name}": base.tip}
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            top = Part(builder.mirror, commit, base.tip)
            cargo = await checkout.gather(builder.submodules, top, refs, image, Path(scratch))
            await cargo.deliver(container, branch)
        _say("\n".join([f"This is {branch} at {commit[:10]}.", *cargo.gaps]))
        start = settings.container.start
        if start and (failure := await commands.start(container, start, builder.secrets, True)):
            _say(f"container.start failed:\n{failure}")
        return await _shell(container, ports)


async def _shell(container: Container, fixed: Sequence[int]) -> int:
    """Every port that opens inside is forwarded. Only those asked for keep their number."""
    known = {GATEWAY_PORT, DOOR_PORT}
    async with AsyncExitStack() as stack:

        async def forward(port: int, local: int = 0) -> None:
            known.add(port)
            local = await stack.enter_async_context(forwarding(container, port, local))
            _say(f"Port {port} is at http://127.0.0.1:{local}")

        async def discover() -> None:
            with suppress(ServiceError):  # The shell ends with its container.
                sockets = await container.run("cat /proc/net/tcp /proc/net/tcp6 || true")
                found = {int(port, 16) for port in _LISTENING.findall(sockets.decode())}
                for port in sorted(found - known)[: max(0, PORT_LIMIT + 2 - len(known))]:
                    await forward(port)

        async def keep_discovering() -> None:
            while True:
                await asyncio.sleep(2)
                await discover()

        for port in dict.fromkeys(fixed):
            try:
                await forward(port, port)
            except OSError as error:
                raise SetupError(f"Cannot listen on port {port}: {error.strerror}.") from None
        if Ability.SERVICES in container.backend.abilities:
            await discover()
            stack.callback(asyncio.create_task(keep_discovering()).cancel)
        _say("Leaving the shell removes the container, and all that you change in it.")
        return await terminal(container)


def _say(text: str) -> None:
    """The terminal may be raw, and the text may come from the branch."""
    for line in text.splitlines():
        typer.echo("".join(filter(str.isprintable, line)) + "\r", err=True)

"""`cardcrew run`."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import structlog
from sqlalchemy.exc import OperationalError

from ops import lean, logs
from ops.fleet.neighbours import refuse_borrowed
from ops.wiring.project import open_project
from policies.errors import SetupError
from runner import troubles
from runner.environment import Environment
from runner.loading import load
from runner.project import Project
from runner.settings.file import Settings
from runner.worker import Worker

log = structlog.get_logger()


def run(config: Path, watch_only: bool = False) -> None:
    config = config.absolute()
    settings, environment = load(config)
    refuse_borrowed(config, settings, environment)
    if watch_only:
        from ops.watching import watch

        _until_a_signal(environment, lambda: watch(config, settings, environment))
    else:
        serve(config, settings, environment, lambda _: asyncio.Event().wait())


def serve(
    config: Path,
    settings: Settings,
    environment: Environment,
    until: Callable[[Project], Awaitable[object]],
) -> None:
    """The worker runs until a signal comes, or until `until` returns."""

    async def work() -> None:
        async with open_project(config, settings, environment) as project:
            worker = await Worker.start(project)
            async with asyncio.TaskGroup() as group:
                tasks = group.create_task(worker.run()), group.create_task(lean.keep())
                await until(project)
                for task in tasks:
                    task.cancel()

    _until_a_signal(environment, work)


def _until_a_signal(environment: Environment, work: Callable[[], Awaitable[None]]) -> None:
    logs.configure(environment.secrets)

    async def main() -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        await work()

    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(main())
    except (OperationalError, OSError) as error:  # Once it runs, it waits these out.
        raise SetupError(
            f"Cannot start: {troubles.reason(error)}. "
            f"Check that the disk of {environment.state_dir} has room."
        ) from error
    log.info("stopped")

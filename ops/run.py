"""`cardcrew run`."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path

import structlog

from ops import logs
from ops.wiring.project import open_project
from runner.loading import load
from runner.worker import Worker

log = structlog.get_logger()


def run(config: Path) -> None:
    config = config.absolute()
    settings, environment = load(config)
    logs.configure(environment.secrets)

    async def work() -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        async with open_project(config, settings, environment) as project:
            await (await Worker.start(project)).run()

    with suppress(asyncio.CancelledError):
        asyncio.run(work())
    log.info("stopped")

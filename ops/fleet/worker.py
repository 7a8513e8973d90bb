"""A fleet's worker: `cardcrew run` on the order that it is handed, until it is told to leave."""

import asyncio
import json
import signal
import sys
from pathlib import Path

import structlog

from ops.fleet.child import READY
from ops.fleet.folder import Order
from ops.run import serve
from policies.errors import ServiceError, SetupError
from policies.holds import Hold, Reason
from runner import clock
from runner.health import draining
from runner.project import Project
from runner.store import standing


async def _until_drained(project: Project) -> None:
    """SIGUSR1 asks it to finish what runs, and then to end."""
    name, leave = project.folders.root.name, asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, leave.set)
    pause = Hold(Reason.PAUSED, clock.now(), subject="leaving")

    def lift() -> None:
        with project.host.transaction() as db:
            standing.lift(db, name, pause.key)

    lift()  # A worker that was killed while it left could not.
    print(READY, flush=True)
    await leave.wait()
    with project.host.transaction() as db:
        pause = standing.place(db, name, pause.but(since=clock.now()))
    try:
        while draining.left(project.folders.database, pause) != []:
            await asyncio.sleep(0.5)
    finally:
        lift()


def main() -> None:
    config, text, variables = json.load(sys.stdin)
    order = Order(Path(config), text, variables)
    structlog.contextvars.bind_contextvars(project=order.config.stem)
    try:
        serve(order.config, order.settings, order.environment, _until_drained)
    except (SetupError, ServiceError) as error:
        print(order.environment.secrets.redact(str(error)))
        sys.exit(2)

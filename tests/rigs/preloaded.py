"""What `forking.py` imports once for all its forks."""

import gc
import importlib

from ops.demo import processes
from runner.messages.rendering import templates

for name in (
    "ops.cli",
    "ops.run",
    "boards.gitea.connect",
    "containers.bubblewrap",
    "containers.docker",
    "containers.gateway",
    "runner.engines.claude",
    "sqlalchemy.dialects.sqlite",
    "httpcore",
    "anyio._backends._asyncio",
):
    importlib.import_module(name)
processes.end_with_parent()  # And each fork ends with this process.
templates()
gc.freeze()

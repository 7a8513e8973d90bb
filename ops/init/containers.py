"""Picking the container engine, by the sockets that are there."""

import os
from pathlib import Path

import typer

from containers.docker import DEFAULT_HOST
from ops.init.draft import Draft
from ops.init.stacks import Stack
from runner.environment import Environment


def backend_settings(environment: Environment, stack: Stack) -> Draft:
    """Never bubblewrap, which cannot cap memory: that is for the operator to choose."""
    docker = Path((environment.docker_host or DEFAULT_HOST).removeprefix("unix://"))
    if not _is_usable(docker):
        typer.echo(f"This user can use no Docker engine at {docker}. See docs/containers.md.")
    return {
        "container.backend": "docker",
        "container.image": stack.image,
        "container.setup": stack.setup,
    }


def _is_usable(socket: Path) -> bool:
    return os.access(socket, os.R_OK | os.W_OK) and socket.is_socket()

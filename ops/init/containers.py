"""Picking the container engine, by the sockets that are there."""

import os
from contextlib import suppress
from pathlib import Path

import typer

from containers.docker import DEFAULT_HOST
from ops.init.draft import Draft
from ops.init.stacks import Stack
from policies.errors import Unavailable
from runner.environment import Environment


def backend_settings(environment: Environment, stack: Stack) -> Draft:
    """Never bubblewrap, which cannot cap memory: that is for the operator to choose."""
    docker = _is_usable(Path((environment.docker_host or DEFAULT_HOST).removeprefix("unix://")))
    prefers_lxd = (environment.lxd_url or environment.lxd_dir) and not environment.docker_host
    if (prefers_lxd or not docker) and _has_lxd(environment):
        return {"container.backend": "lxd", "container.setup": stack.setup_on_ubuntu}
    if not docker:
        typer.echo("This user can reach neither Docker nor LXD. The settings assume Docker.")
    return {
        "container.backend": "docker",
        "container.image": stack.image,
        "container.setup": stack.setup,
    }


def _has_lxd(environment: Environment) -> bool:
    with suppress(ImportError, Unavailable, OSError):  # It is an extra.
        from containers.lxd.endpoints import Local

        return bool(environment.lxd_url) or _is_usable(Local(environment.lxd_dir).socket)
    return False


def _is_usable(socket: Path) -> bool:
    return os.access(socket, os.R_OK | os.W_OK) and socket.is_socket()

"""The container back end that the settings name."""

import importlib.util
import re
from pathlib import Path
from typing import TYPE_CHECKING

from containers.protocol import Backend, Limits
from policies.errors import SetupError
from runner.environment import Environment
from runner.folders import Folders
from runner.settings.file import Settings

if TYPE_CHECKING:
    from containers.lxd.endpoints import Local, Remote


def backend_for(
    config: Path, settings: Settings, environment: Environment, folders: Folders
) -> Backend:
    wanted = settings.container
    project, limits = folders.root.name, Limits(wanted.cpus, wanted.memory, wanted.processes)
    match wanted.backend:
        case "docker":
            from containers.docker import Docker

            return Docker(project, environment.docker_host, wanted.image, limits)
        case "lxd":
            if importlib.util.find_spec("pylxd") is None:
                raise SetupError("The lxd back end needs pylxd. Install cardcrew's extra `lxd`.")
            from containers.lxd.sparing import import_pylxd

            import_pylxd()
            from containers.lxd.api import Api
            from containers.lxd.backend import Lxd

            api = Api(_lxd_endpoint(environment), environment.lxd_project)
            return Lxd(project, api, wanted.image, limits, folders.root / "given-up")
        case "bubblewrap":
            from containers.bubblewrap import Bubblewrap

            return Bubblewrap(folders.sandboxes, (config.parent.resolve(), environment.state_dir))


def _lxd_endpoint(environment: Environment) -> "Local | Remote":
    from containers.lxd.endpoints import Local, Remote

    if not environment.lxd_url:
        return Local(environment.lxd_dir)
    urls = [url.strip().rstrip("/") for url in environment.lxd_url.split(",")]
    own = environment.state_dir / "lxd" / re.sub(r"[^\w.]+", "-", urls[0].partition("//")[2])
    token = environment.lxd_trust_token
    return Remote(
        urls,
        Path(environment.lxd_certificates or own).expanduser(),
        token.get_secret_value() if token else None,
        environment.lxd_gateway,
    )

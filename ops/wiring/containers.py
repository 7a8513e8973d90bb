"""The container back end that the settings name."""

from pathlib import Path

from containers.protocol import Backend, Limits
from runner.environment import Environment
from runner.folders import Folders
from runner.settings.file import Settings


def backend_for(
    config: Path, settings: Settings, environment: Environment, folders: Folders
) -> Backend:
    wanted = settings.container
    match wanted.backend:
        case "docker":
            from containers.docker import Docker

            host = environment.docker_host
            return Docker(folders.root.name, host, wanted.image, Limits(wanted.cpus, wanted.memory))
        case "bubblewrap":
            from containers.bubblewrap import Bubblewrap

            return Bubblewrap(folders.sandboxes, (config.parent.resolve(), environment.state_dir))

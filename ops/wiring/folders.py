"""A project's part of the state folder. Reports need it, so it imports little."""

from ops.wiring.services import project_id
from runner.environment import Environment
from runner.folders import Folders
from runner.settings.file import Settings


def folders_for(settings: Settings, environment: Environment) -> Folders:
    return Folders(environment.state_dir / "projects" / project_id(settings))

"""A fleet's folder, read into one order for each worker."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ops.wiring.folders import folders_for
from runner.environment import Environment
from runner.folders import Folders
from runner.loading import env_file, environment_from, parse_settings, read_text, read_variables
from runner.settings.file import Settings

KNOWN = frozenset(name.upper() for name in Environment.model_fields)


def settings_files(folder: Path) -> list[Path]:
    """Hidden files are left out, since editors keep their drafts in such."""
    return sorted(p for p in folder.glob("*.toml") if p.is_file() and not p.name.startswith("."))


@dataclass(frozen=True)
class Order:
    """All that a worker starts from. It never reads the files, so a bad edit cannot reach it."""

    config: Path
    text: str
    variables: Mapping[str, str] = field(repr=False)
    own: frozenset[str] = frozenset()
    """The variables that come from the project's own env file."""
    edited: tuple[float, ...] = field(default=(), compare=False)

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self.text, self.config)

    @cached_property
    def environment(self) -> Environment:
        named = self.settings.container.secrets
        return environment_from(self.variables, named, env_file(self.config))

    @cached_property
    def folders(self) -> Folders:
        return folders_for(self.settings, self.environment)

    @property
    def project(self) -> str:
        return self.folders.root.name


def read_order(config: Path) -> Order:
    """Raises `SetupError` for whatever is wrong with the files."""
    text, file = read_text(config, "Let the fleet's user read it."), env_file(config)
    wanted = KNOWN | set(parse_settings(text, config).container.secrets)
    filed = read_variables(file)
    # The fleet's environment is everyone's, so unlike for `run`, a project's own file goes first.
    # The state folder stays where every other command looks for it.
    own = (
        {} if file.name == ".env" else {k: v for k, v in filed.items() if k != "CARDCREW_STATE_DIR"}
    )
    variables = {k: v for k, v in (filed | dict(os.environ) | own).items() if k in wanted}
    edited = tuple(path.stat().st_mtime for path in (config, file) if path.exists())
    order = Order(config, text, variables, frozenset(own.keys() & wanted), edited)
    _ = order.folders
    return order

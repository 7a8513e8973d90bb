"""The projects that a report is about: one settings file, or a fleet's folder of them."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ops.fleet.folder import settings_files
from ops.wiring.folders import folders_for
from policies.errors import SetupError
from runner.environment import Environment, Secrets
from runner.folders import Folders
from runner.loading import load_environment, load_settings
from runner.settings.file import Settings
from runner.store.reading import FORMATS, format_of, read_only


@dataclass(frozen=True)
class Source:
    name: str
    settings: Settings
    environment: Environment
    folders: Folders

    @property
    def id(self) -> str:
        """It stays the same when the settings file is renamed."""
        return self.folders.root.name

    @property
    def secrets(self) -> Secrets:
        return self.environment.secrets

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """None if no worker has run yet. All text comes with its secrets taken out."""
        path, secrets = self.folders.database, self.secrets
        if not _exists(path):
            yield None
            return
        with read_only(path) as db:
            if format_of(db, path) != FORMATS[-1]:
                raise SetupError(f"{path} is in an older format. Start the worker to update it.")
            db.text_factory = lambda text: secrets.redact(text.decode(errors="replace"))
            yield db


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:
        raise SetupError(f"Cannot read {path}. Run this as the worker's user.") from None


@dataclass(frozen=True)
class Fleet:
    sources: list[Source]
    problems: list[str]
    """One for each file that cannot be used. It must not hide the other projects."""


def source(config: Path) -> Source:
    config = config.absolute()
    settings, environment = load_settings(config), load_environment(config)
    folders = folders_for(settings, environment)
    name = folders.root.name.rpartition("-")[0] if config.stem == "cardcrew" else config.stem
    return Source(name, settings, environment, folders)


def fleet(config: Path) -> Fleet:
    if not config.is_dir():
        return Fleet([source(config)], [])
    files = settings_files(config)
    if not files:
        raise SetupError(f"{config} has no settings file. Each project needs a NAME.toml there.")
    sources: dict[str, Source] = {}
    problems = []
    for file in files:
        try:
            found = source(file)
        except SetupError as error:
            problems.append(str(error))
        else:
            sources.setdefault(found.id, found)
    return Fleet(list(sources.values()), problems)

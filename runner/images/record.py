"""The project's current image. It is a file, so that `doctor` and `open` need no worker."""

from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from policies.value import Value
from runner.folders import Folders


class Built(Value):
    key: str
    commit: str
    """The base branch's commit that it has checked out."""
    at: datetime
    seconds: float
    hosts: tuple[str, ...] = ()
    """Those that `setup` used."""
    whole: bool = True
    """It lacks no submodule and no LFS object."""


def read(folders: Folders) -> Built | None:
    try:
        return TypeAdapter(Built).validate_json(_file(folders).read_bytes())
    except (FileNotFoundError, ValidationError):  # It can always be built again.
        return None


def write(folders: Folders, built: Built | None) -> None:
    if built is None:
        return _file(folders).unlink(missing_ok=True)
    new = _file(folders).with_suffix(".new")
    new.write_bytes(TypeAdapter(Built).dump_json(built, indent=2))
    new.replace(_file(folders))
    return None


def _file(folders: Folders) -> Path:
    return folders.root / "image.json"

"""Reading the settings and the environment, with one line for whatever is wrong."""

import difflib
import io
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from policies.errors import SetupError
from runner.environment import Environment
from runner.images.secrets import named_secrets
from runner.settings.file import Settings

_VARIABLE = re.compile(rf"\b({'|'.join(Environment.model_fields).upper()})\b")


def read_text(path: Path, fix: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. {fix}") from error
    except UnicodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def load_settings(path: Path) -> Settings:
    text = read_text(path, 'Create it with [board] and url = "…", or pass --config FILE.')
    return parse_settings(text, path)


def parse_settings(text: str, path: Path) -> Settings:
    try:
        return validate_settings(tomllib.loads(text), str(path))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}. {_mend(text, error)}") from error


def _mend(text: str, error: tomllib.TOMLDecodeError) -> str:
    """What comes with text that was copied from a web page can hardly be seen."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if odd := re.search("[\xa0\u200b\u2018\u2019\u201c\u201d]", line):
        return f"That line holds a {unicodedata.name(odd[0]).lower()}; type it anew."
    return "Mend that line."


def validate_settings(sections: dict[str, Any], source: str) -> Settings:
    try:
        return Settings.model_validate({"board": {}} | sections)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so it goes first.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise SetupError(f"{source}: {_settings_problem(first)}") from None


def env_file(settings_path: Path) -> Path:
    own = settings_path.with_suffix(".env")
    return own if own.exists() else settings_path.with_name(".env")


def read_variables(file: Path) -> dict[str, str]:
    """Empty if there is no such file. A folder named `.env` is someone's Python environment."""
    there = file.exists() and not file.is_dir()
    text = read_text(file, "Let the worker's user read it.") if there else ""
    for entry in parse_stream(io.StringIO(text)):
        # The file may also be an application's, whose lines are none of our business.
        line = entry.original.string
        unread = entry.error or (entry.key and entry.value is None)
        if unread and re.search("[=:]", line) and (ours := _VARIABLE.search(line)):
            raise SetupError(f"{file}: cannot read {ours[0]}. Write {ours[0]}='value' on one line.")
    found = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in found.items() if value is not None}


def load_environment(settings_path: Path, named: Iterable[str] = ()) -> Environment:
    """`named` are the variables for `container.setup`."""
    file = env_file(settings_path)
    return environment_from(read_variables(file) | dict(os.environ), named, file)


def environment_from(variables: Mapping[str, str], named: Iterable[str], file: Path) -> Environment:
    """`file` is where a missing one should go."""
    # A shell that sources a file with CRLF leaves the CR in each value.
    given: dict[str, Any] = {name.lower(): value.rstrip("\r") for name, value in variables.items()}
    try:
        environment = Environment(**{k: given[k] for k in given.keys() & Environment.model_fields})
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"{str(first['loc'][0]).upper()} {_complaint(first)}.") from None
    secrets = named_secrets(named, file, environment, variables)
    return environment.model_copy(update={"setup_secrets": secrets})


def load(settings_path: Path) -> tuple[Settings, Environment]:
    """All that a worker needs."""
    settings = load_settings(settings_path)
    return settings, load_environment(settings_path, settings.container.secrets)


def _settings_problem(error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    if error["type"] == "missing":
        return f"{key} is missing. Add it."
    if error["type"] != "extra_forbidden":
        return f"{key} {_complaint(error)}."
    last = key.rpartition(".")[2].lower()
    if any(word in last for word in ("token", "password", "api_key")):
        return f"{key} is not a setting. Secrets go in the environment or in .env."
    known = _keys(Settings)
    elsewhere = [each for each in known if each.rpartition(".")[2] == last]
    nearest = difflib.get_close_matches(key, elsewhere or known, n=1, cutoff=0)[0]
    return f"{key!r} is not a setting. Did you mean {nearest}?"


def _complaint(error: ErrorDetails) -> str:
    """Never with the value, which may be a secret."""
    if error["type"] in ("tuple_type", "frozen_set_type"):
        return 'must be a list, such as ["a", "b"]'
    if error["type"] == "model_type":
        return "must be a section with keys of its own"
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")


def _keys(model: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                keys += _keys(kind, f"{prefix}{name}.")
    return keys

"""The variables that only `setup` sees."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import SecretStr

from policies.errors import SetupError
from runner.environment import Environment

_TOKEN = re.compile(r'://[^/:@\s]*:([^/@\s]{8,})@|^[\w.@-]+:(?!//)(\S{8,})$|: *"([\w+/=-]{16,})"')


def tokens_in(value: str) -> list[str]:
    """The secret part of a URL, of `user:token` or of JSON. Tools store it in other frames."""
    return ["".join(groups) for groups in _TOKEN.findall(value)]


def named_secrets(
    names: Iterable[str], file: Path, own: Environment, given: Mapping[str, str]
) -> dict[str, SecretStr]:
    """`file` is where a missing one should go."""
    found = {}
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise SetupError("container.secrets must hold the names of variables, not values.")
        if not (value := given.get(name)):
            raise SetupError(
                f"{name} (container.secrets) is not set. Set it in the environment or in {file}."
            )
        if any(each in value for each in own.secrets.values.values()):
            raise SetupError(
                f"{name} (container.secrets) holds one of the worker's own credentials, "
                "which never enter a container. Give setup a token of its own."
            )
        found[name] = SecretStr(value)
    return found

"""The variables that only `setup` sees."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import SecretStr

from policies.errors import SetupError
from runner.environment import Environment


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

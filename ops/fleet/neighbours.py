"""Outside a fleet too, a secret that serves another project's host is not sent to this one's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ops.fleet.folder import read_order, settings_files
from ops.wiring.destinations import destinations
from policies.errors import SetupError
from runner.environment import Environment
from runner.loading import read_variables
from runner.settings.file import Settings


def borrowed(config: Path, settings: Settings, environment: Environment) -> dict[str, str]:
    """By variable: why it seems to belong to a settings file in the same folder."""
    own, found = read_variables(config.with_suffix(".env")), {}
    theirs = list(_neighbours(config))
    for name, host in destinations(settings, environment).items():
        value = getattr(environment, name.lower()).get_secret_value().strip()
        homes = {there: file for same, there, file in theirs if same == value}
        if own.get(name, "").strip() != value and homes and host not in homes:
            there, file = homes.popitem()
            found[name] = (
                f"{name} would go to {host}, but {file.name} uses it for {there}. Put each "
                f"project's own in its env file, such as {config.stem}.env, and do not export it."
            )
    return found


def refuse_borrowed(config: Path, settings: Settings, environment: Environment) -> None:
    for why in borrowed(config, settings, environment).values():
        raise SetupError(why)


def _neighbours(config: Path) -> Iterator[tuple[str, str, Path]]:
    """The value and destination of each secret, with the file."""
    for file in settings_files(config.parent):
        with suppress(SetupError, OSError):  # Such as a pyproject.toml.
            if file != config:
                order = read_order(file)
                for name, host in destinations(order.settings, order.environment).items():
                    yield order.variables[name].strip(), host, file

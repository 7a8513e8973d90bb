"""Walking through the bot's accounts, and keeping what is typed in."""

import os
from dataclasses import dataclass
from pathlib import Path

import typer
from dotenv import set_key

from boards.guide import Account
from ops.fleet.folder import KNOWN
from ops.fleet.neighbours import borrowed
from ops.wiring.guides import accounts
from policies.errors import SetupError
from runner.environment import Environment
from runner.loading import env_file, environment_from, load_environment, read_variables
from runner.settings.file import Settings

MODEL_KEYS = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY")


@dataclass
class Credentials:
    file: Path
    """The project's own. A `.env` may be an application's, or other projects' too."""
    filed: dict[str, str]
    exported: dict[str, str]
    typed: dict[str, str]

    @property
    def environment(self) -> Environment:
        return environment_from(self._given, (), self.file)

    def has(self, name: str) -> bool:
        return name in self._given

    def ask(self, name: str, question: str) -> None:
        hidden = not name.endswith("_EMAIL")
        value = typer.prompt(f"{question} [{name}]", "", hide_input=hidden, show_default=False)
        if "${" in value:
            raise SetupError(f"An env file cannot hold `${{`. Set {name} in the environment.")
        if value:
            self.typed[name] = value

    def save(self) -> None:
        """A new file takes the place of `.env`, so it also gets what was found there."""
        if not self.typed:
            return
        new = self.typed if self.file.exists() else self.filed | self.typed
        try:
            self.file.touch(0o600)
            self.file.chmod(0o600)
            for name, value in new.items():
                set_key(self.file, name, value)
        except OSError as error:
            raise SetupError(f"Cannot write {self.file}: {error.strerror}.") from None
        typer.echo(f"The secrets are in {self.file}. Keep that file out of version control.")

    @property
    def _given(self) -> dict[str, str]:
        return self.filed | self.exported | self.typed


def gather(config: Path, settings: Settings, may_ask: bool) -> Credentials:
    """What another project sends to another host counts as not set."""
    foreign = borrowed(config, settings, load_environment(config))
    if exported := foreign.keys() & os.environ.keys():
        raise SetupError(foreign[min(exported)])
    filed, given = (
        {name: value for name, value in source.items() if name in KNOWN - foreign.keys()}
        for source in (read_variables(env_file(config)), os.environ)
    )
    found = Credentials(config.with_suffix(".env"), filed, given, {})
    for account in accounts(settings):
        if not found.has(next(iter(account.variables))):
            _walk_through(account, found, may_ask)
    if not any(map(found.has, MODEL_KEYS)):
        if may_ask:
            found.ask(MODEL_KEYS[0], "The model's key (or nothing, to set it later)")
        else:
            typer.echo(f"The worker will also need a key. Put {MODEL_KEYS[0]} in {found.file}.")
    return found


def _walk_through(account: Account, found: Credentials, may_ask: bool) -> None:
    typer.echo("The bot needs an account of its own.")
    for number, step in enumerate(account.steps, 1):
        typer.echo(f"  {number}. {step}")
    unset = {name: ask for name, ask in account.variables.items() if not found.has(name)}
    if not may_ask:
        raise SetupError(
            f"Set {' and '.join(unset)} in the environment or in {found.file}, and run this again."
        )
    for name, question in unset.items():
        found.ask(name, question)

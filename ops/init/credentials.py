"""Walking through the bot's accounts, and keeping what is typed in."""

from pathlib import Path

import typer
from dotenv import set_key

from boards.guide import Account
from ops.wiring.guides import accounts
from policies.errors import SetupError
from runner.environment import Environment
from runner.loading import env_file, load_environment
from runner.settings.file import Settings

MODEL_KEYS = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY")


def gather(config: Path, settings: Settings, may_ask: bool) -> Environment:
    """Only what is typed in is written down."""
    environment = load_environment(config)
    # A shared .env holds other projects' secrets, and this one's must not reach their hosts.
    file = env_file(config) if env_file(config).exists() else config.with_suffix(".env")
    for account in accounts(settings):
        if not _is_set(environment, next(iter(account.variables))):
            _walk_through(account, environment, file, may_ask)
    if not any(_is_set(environment, name) for name in MODEL_KEYS):
        if may_ask:
            _ask(file, MODEL_KEYS[0], "The model's key (or nothing, to set it later)")
        else:
            typer.echo(f"The worker will also need a model key. Put {MODEL_KEYS[0]} in {file}.")
    return load_environment(config)


def _walk_through(account: Account, environment: Environment, file: Path, may_ask: bool) -> None:
    typer.echo("The bot needs an account of its own.")
    for number, step in enumerate(account.steps, 1):
        typer.echo(f"  {number}. {step}")
    unset = {name: ask for name, ask in account.variables.items() if not _is_set(environment, name)}
    if not may_ask:
        raise SetupError(
            f"Set {' and '.join(unset)} in the environment or in {file}, and run this again."
        )
    for name, question in unset.items():
        _ask(file, name, question)


def _ask(file: Path, name: str, question: str) -> None:
    hidden = not name.endswith("_EMAIL")
    value = typer.prompt(f"{question} [{name}]", "", hide_input=hidden, show_default=False)
    if "${" in value:
        raise SetupError(f"An env file cannot hold `${{`. Set {name} in the environment.")
    if value:
        try:
            file.touch(0o600)
            set_key(file, name, value)
        except OSError as error:
            raise SetupError(f"Cannot write {file}: {error.strerror}.") from None
        typer.echo(f"  Saved in {file}. Keep that file out of version control.")


def _is_set(environment: Environment, name: str) -> bool:
    return getattr(environment, name.lower()) is not None

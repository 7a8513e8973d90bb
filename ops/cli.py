"""The `cardcrew` command. Each sub-command imports what it needs, so that `--help` is quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from policies.errors import ServiceError, SetupError

app = typer.Typer(
    help="Drag a card into the Ai column and get back a pull request or a question.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Config = Annotated[Path, typer.Option("--config", metavar="FILE", help="The project's settings.")]


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (SetupError, ServiceError) as error:
        line = "".join(c for c in " ".join(str(error).split()) if c.isprintable())
        typer.echo(f"cardcrew: {line}", err=True)
        raise typer.Exit(2) from None


@app.command()
def run(config: Config = Path("cardcrew.toml")) -> None:
    """Watch the board and work on its cards, until stopped."""
    # httpx and structlog load these if they can, for features that a worker never uses: 10 MB.
    sys.modules.update(dict.fromkeys(("rich", "pygments")))  # type: ignore[arg-type]
    from ops.run import run

    with _one_line_errors():
        run(config)


@app.command()
def demo(
    live: Annotated[
        bool, typer.Option("--live", help="Use the real model, with your own key.")
    ] = False,
) -> None:
    """Take a card from Ai to Done on a throw-away Gitea."""
    from ops.demo.tour import tour

    with _one_line_errors():
        raise typer.Exit(tour(live))


def main() -> None:
    app(prog_name="cardcrew")

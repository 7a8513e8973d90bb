"""The `cardcrew` command. Each sub-command imports what it needs, so that `--help` is quick."""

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
Configs = Annotated[
    Path,
    typer.Option("--config", metavar="FILE", help="A project's settings, or a fleet's folder."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Every = Annotated[bool, typer.Option("--all", help="Every project of this state folder.")]


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (SetupError, ServiceError) as error:
        line = "".join(c for c in " ".join(str(error).split()) if c.isprintable())
        typer.echo(f"cardcrew: {line}", err=True)
        raise typer.Exit(2) from None


@app.command()
def run(
    config: Config = Path("cardcrew.toml"),
    watch_only: Annotated[
        bool, typer.Option("--watch-only", help="Write nothing, and print what would be done.")
    ] = False,
) -> None:
    """Watch the board and work on its cards, until stopped."""
    from ops import lean

    lean.begin()
    from ops.run import run

    with _one_line_errors():
        run(config, watch_only) if watch_only else run(config)


@app.command()
def init(
    url: Annotated[str, typer.Argument(help="A repository or a board, as in the browser.")],
    config: Config = Path("cardcrew.toml"),
    repo: Annotated[
        str | None, typer.Option(metavar="URL", help="The repository, if the board names none.")
    ] = None,
    maintainer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Someone who may approve. Repeatable.")
    ] = None,
    client: Annotated[
        bool | None, typer.Option(help="A client's project: never merge, obey only maintainers.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Create without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what is missing.")] = False,
) -> None:
    """Prepare a board and write its settings file."""
    from ops.init.command import Wishes, init

    with _one_line_errors():
        raise typer.Exit(init(config, Wishes(url, repo, maintainer or (), client, yes, dry_run)))


@app.command()
def doctor(config: Config = Path("cardcrew.toml"), json: Json = False) -> None:
    """Try everything that the worker needs, and name the fix for what fails."""
    from ops.doctor.command import doctor

    with _one_line_errors():
        raise typer.Exit(doctor(config, json))


@app.command()
def health(config: Config = Path("cardcrew.toml"), json: Json = False) -> None:
    """Check this host's disks, resolvers and load."""
    from ops.doctor.health import health

    with _one_line_errors():
        raise typer.Exit(health(config, json))


@app.command()
def fleet(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of settings files.")],
    web: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve the web page there too.")
    ] = None,
) -> None:
    """Keep one worker running for each settings file."""
    from ops.fleet.command import fleet

    with _one_line_errors():
        fleet(folder, web)


@app.command()
def pause(
    config: Config = Path("cardcrew.toml"),
    every: Every = False,
    wait: Annotated[bool, typer.Option(help="Return only when all that runs has ended.")] = True,
) -> None:
    """Begin nothing new, and let what runs come to its end."""
    from ops.fleet.pausing import pause

    with _one_line_errors():
        raise typer.Exit(pause(config, every, wait))


@app.command()
def resume(config: Config = Path("cardcrew.toml"), every: Every = False) -> None:
    """Go on after a pause."""
    from ops.fleet.pausing import resume

    with _one_line_errors():
        raise typer.Exit(resume(config, every))


@app.command("open")
def open_card(
    card: Annotated[str, typer.Argument(help="A card or a pull request.")],
    port: Annotated[
        list[int] | None,
        typer.Option(min=1, max=65535, help="Forward this port under its own number."),
    ] = None,
    config: Config = Path("cardcrew.toml"),
) -> None:
    """Try a card's change: its services on loopback, and a shell."""
    from ops.open import open_card

    with _one_line_errors():
        raise typer.Exit(open_card(config, card, port or ()))


@app.command()
def hook() -> None:
    """Print a pre-push hook that keeps direct pushes off a busy merge queue."""
    typer.echo((Path(__file__).parent / "pre-push.sh").read_text(), nl=False)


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


@app.command()
def why(
    card: Annotated[str | None, typer.Argument(help="Only this card or pull request.")] = None,
    config: Configs = Path("cardcrew.toml"),
    json: Json = False,
) -> None:
    """Say what people should do next, and why everything else waits."""
    from ops.reports.why import why

    with _one_line_errors():
        why(config, card, json)


@app.command()
def status(
    config: Configs = Path("cardcrew.toml"),
    once: Annotated[bool, typer.Option("--once", help="Do not keep it up to date.")] = False,
    json: Json = False,
) -> None:
    """Show the worker, its sessions and the queue, live."""
    from ops.reports.status import status

    with _one_line_errors():
        status(config, once, json)


@app.command()
def logs(
    card: Annotated[str, typer.Argument(help="A card or a pull request.")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    config: Config = Path("cardcrew.toml"),
    json: Json = False,
) -> None:
    """Show what the agent said and did."""
    from ops.reports.logs import logs

    with _one_line_errors():
        logs(config, card, follow, json)


@app.command()
def report(
    days: Annotated[int, typer.Option(min=1, max=3650, help="How far back to look.")] = 30,
    config: Configs = Path("cardcrew.toml"),
    json: Json = False,
) -> None:
    """Sum up the work, grade it, and list recurring failures."""
    from ops.reports.report import report

    with _one_line_errors():
        report(config, days, json)


@app.command()
def web(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Beyond loopback, set CARDCREW_WEB_TOKEN.")
    ] = "127.0.0.1:8377",
    config: Configs = Path("cardcrew.toml"),
) -> None:
    """Serve a read-only page, with /metrics and /healthz."""
    from ops.web.server import serve

    with _one_line_errors():
        serve(config, listen)


def main() -> None:
    app(prog_name="cardcrew")

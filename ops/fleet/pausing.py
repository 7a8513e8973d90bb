"""`cardcrew pause` and `resume`. A pause is a hold, so it outlasts restarts and moves."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import typer
from sqlalchemy.exc import OperationalError
from sqlmodel import Session

from ops.lock import liveness
from ops.wiring.folders import folders_for
from policies.errors import SetupError
from policies.holds import Hold, Reason
from runner import clock
from runner.folders import Folders
from runner.health import draining
from runner.loading import load_environment, load_settings
from runner.store import database, standing
from runner.store.database import Store


def pause(config: Path, every: bool, wait: bool) -> int:
    state, owner, projects = _target(config, every)
    with _host(state) as db:
        hold = standing.place(db, owner, Hold(Reason.PAUSED, clock.now()))
    typer.echo("Paused: nothing new begins.")
    said: list[str] = []
    while wait and (left := [what for each in projects for what in _left(each, hold)]):
        with _host(state) as db:
            if hold not in standing.holds(db, owner):
                typer.echo("Someone has resumed meanwhile.")
                return 1
        if left != said:
            typer.echo(f"Waiting for {', '.join(said := left)}")
        time.sleep(0.5)
    if not wait:
        return 0
    if stranded := [
        f"{job} of {p.root.name}" for p in projects for job in draining.launched(p.database)
    ]:
        typer.echo(f"Still in a container: {', '.join(stranded)}. Start its worker to end that.")
        return 1
    typer.echo(f"Nothing runs any more. `cardcrew resume{' --all' * every}` goes on.")
    return 0


def resume(config: Path, every: bool) -> int:
    state, owner, projects = _target(config, every)
    with _host(state) as db:
        owners = {owner, *(each.root.name for each in projects)}
        lifted = _is_paused(db, *owners)
        for each in owners:
            standing.declare(db, each, [Reason.PAUSED], ())
        still = _is_paused(db, standing.EVERYONE)
    if still:
        typer.echo("Every project here is paused. Run `cardcrew resume --all`.")
    else:
        typer.echo("Resumed." if lifted else "Nothing was paused.")
    return int(still)


def _target(config: Path, every: bool) -> tuple[Path, str, list[Folders]]:
    """The state folder, whose hold it is, and the projects that it stops."""
    environment = load_environment(config)
    state = environment.state_dir
    if every:
        owner, projects = standing.EVERYONE, [Folders(p) for p in sorted(state.glob("projects/*"))]
    else:
        projects = [folders_for(load_settings(config), environment)]
        owner = projects[0].root.name
    # A pause in the wrong folder would seem to succeed, while the real workers go on.
    if not (projects := [each for each in projects if each.database.exists()]):
        whose = "No worker" if every else "This project's worker"
        raise SetupError(
            f"{whose} has{'' if every else ' not'} run with the state folder {state}. "
            "Run this as the worker's user, or set CARDCREW_STATE_DIR."
        )
    return state, owner, projects


@contextmanager
def _host(state: Path) -> Iterator[Session]:
    database.prepare(state / "host.db")
    try:
        with closing(Store(state / "host.db")) as store, store.transaction() as db:
            yield db
    except OperationalError as error:
        raise SetupError(f"Cannot write to {state / 'host.db'}: {error.orig}.") from None


def _is_paused(db: Session, *owners: str) -> bool:
    return any(hold.reason is Reason.PAUSED for hold in standing.holds(db, *owners))


def _left(folders: Folders, hold: Hold) -> list[str]:
    name = folders.root.name
    if not liveness(folders.root).running:
        return []
    left = draining.left(folders.database, hold)
    return [f"{name} to notice"] if left is None else [f"{job} of {name}" for job in left]

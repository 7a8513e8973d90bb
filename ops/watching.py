"""`cardcrew run --watch-only`. It takes no lock, so it also runs beside a real worker."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
from pydantic import SecretStr

from ops.doctor.printing import plain
from ops.wiring.folders import folders_for
from ops.wiring.project import open_project
from policies.errors import ServiceError
from runner import clock
from runner.environment import Environment
from runner.rehearsal import Rehearsal
from runner.settings.file import Settings
from runner.store.reading import read_only

log = structlog.get_logger()

ROUND = timedelta(minutes=5)
"""Jobs stop at their first write, and so fall behind. Each round starts from a new copy."""


async def watch(config: Path, settings: Settings, environment: Environment) -> None:
    with TemporaryDirectory(prefix="cardcrew-watch-") as scratch:
        copied = _apart(environment, Path(scratch))
        real, copy = folders_for(settings, environment), folders_for(settings, copied)
        _share(environment.state_dir, copied.state_dir, real.mirror, copy.mirror)
        told: set[str] | None = None
        while True:
            _copy(real.database, copy.database)
            _copy(environment.state_dir / "host.db", copied.state_dir / "host.db")
            try:
                told = await _round(config, settings, copied, told)
            except ServiceError as error:
                if told is None:
                    raise
                log.error("cannot read the project", reason=str(error))
                await clock.sleep(clock.now() + ROUND / 5)


async def _round(
    config: Path, settings: Settings, environment: Environment, earlier: set[str] | None
) -> set[str]:
    """Prints what the round before did not, and returns all that this one would do."""
    told: set[str] = set()
    async with open_project(config, settings, environment) as project:
        rehearsal = await Rehearsal.start(project)
        if earlier is None:
            log.info("watching, and writing nothing", board=settings.board.url)
        async for line in rehearsal.intentions(clock.now() + ROUND):
            if line not in told and line not in (earlier or ()):
                print(plain(line), flush=True)
            told.add(line)
    return told


def _apart(environment: Environment, scratch: Path) -> Environment:
    """With a state folder of its own. No model is asked, so any key will do."""
    unused = SecretStr("no key is needed to watch")
    changes: dict[str, object] = {"cardcrew_state_dir": str(scratch)}
    if not (environment.anthropic_api_key or environment.claude_code_oauth_token):
        changes["anthropic_api_key"] = unused
    changes["openai_api_key"] = environment.openai_api_key or unused
    return environment.model_copy(update=changes)


def _share(state: Path, scratch: Path, mirror: Path, copy: Path) -> None:
    """Commits need not be fetched again, and requests count against the account's one budget."""
    (info := copy / "objects/info").mkdir(parents=True)
    if mirror.exists():
        (info / "alternates").write_text(f"{mirror / 'objects'}\n")
    if (state / "budgets").exists():
        (scratch / "budgets").symlink_to(state / "budgets")


def _copy(database: Path, to: Path) -> None:
    for stale in to.parent.glob(f"{to.name}*"):
        stale.unlink()
    if database.exists():
        with read_only(database) as source, closing(sqlite3.connect(to)) as target:
            source.backup(target)

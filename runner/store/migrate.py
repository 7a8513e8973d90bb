"""Run the migrations on each file named on the command line, each in one transaction."""

import sys
from pathlib import Path

from alembic import command
from alembic.config import Config
from filelock import FileLock

from runner.store.database import MIGRATIONS, connect


def migrate(path: Path) -> None:
    engine = connect(path)
    with FileLock(path.with_suffix(".migrating")), engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
    engine.dispose()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        migrate(Path(name))

"""Run the migrations on the file that the command line names, in one transaction."""

import sqlite3
import sys
from pathlib import Path
from typing import cast

from alembic import command
from alembic.config import Config
from filelock import FileLock

from runner.store import damage
from runner.store.database import MIGRATIONS, connect


def migrate(path: Path) -> None:
    engine = connect(path)
    with FileLock(path.with_suffix(".migrating")), engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
        damage.check_values(cast(sqlite3.Connection, connection.connection.driver_connection))
    engine.dispose()


if __name__ == "__main__":
    migrate(Path(sys.argv[1]))

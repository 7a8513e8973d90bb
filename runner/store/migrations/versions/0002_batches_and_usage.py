"""Sessions record their engine and tokens, verdicts their source, and landings their members."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ADDED = {
    "session": {
        **dict.fromkeys(("engine", "model"), sa.String),
        **dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens"), sa.Integer),
    },
    "approval": {"via": sa.String, "urgent": sa.Boolean, "denies": sa.Boolean},
}
_VALUES = (("job", "state"), ("inbox", "event"), ("outbox", "write"), ("blocker", "blocker"))


def upgrade() -> None:
    for table, columns in _ADDED.items():
        for name, kind in columns.items():
            default = "" if kind is sa.String else "0"
            op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    for table, column in (("session", "job"), ("session", "ended_at"), ("history", "at")):
        op.create_index(f"ix_{table}_{column}", table, [column])
    op.execute("UPDATE session SET engine = 'claude' WHERE launch IS NOT NULL")
    db = op.get_bind()
    for table, column in _VALUES:
        for id, text in db.exec_driver_sql(f"SELECT rowid, {column} FROM {table}").all():
            new = text and json.dumps(json.loads(text, object_hook=_restated))
            db.exec_driver_sql(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (new, id))


def _restated(value: dict[str, Any]) -> dict[str, Any]:
    match value:
        case {"tag": "Land", "pull": pull, "head": head, "checks": checks}:
            member = {"tag": "Member", "pull": pull, "head": head}
            return value | {"members": [member], "tested": head, "known": checks}
        case {"tag": "Queue", "halt": dict(halt)}:
            return value | {"troubles": [halt]}
        case {"tag": "QueuedBehind" | "BehindBase"}:  # The queue's next step words it anew.
            return {"tag": "AgentAtWork"}
        case _:
            return value

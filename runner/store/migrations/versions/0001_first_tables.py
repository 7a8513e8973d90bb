"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _column(name: str, kind: Any = sa.String, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, **{"nullable": False, **options})


def upgrade() -> None:
    op.create_table(
        "job",
        _column("name", primary_key=True),
        _column("kind"),
        _column("subject", index=True),
        _column("pull", index=True, nullable=True),
        _column("state", sa.Text),
        _column("wake", sa.Text, nullable=True),
        _column("asleep", sa.Boolean, index=True),
    )
    op.create_table(
        "inbox",
        _column("id", sa.Integer, primary_key=True),
        _column("job"),
        _column("source"),
        _column("revision", sa.Integer),
        _column("digest"),
        _column("summons", sa.Boolean),
        _column("waiting", sa.Boolean, index=True),
        _column("event", sa.Text, nullable=True),
        sa.UniqueConstraint("source", "revision", "job"),
    )
    op.create_table(
        "outbox",
        _column("id", sa.Integer, primary_key=True),
        _column("job"),
        _column("lane"),
        _column("key", unique=True),
        _column("write", sa.Text),
        _column("status", index=True),
        _column("sent_at", sa.Text, nullable=True),
        _column("receipt", sa.Text, nullable=True),
    )
    op.create_table(
        "session",
        _column("number", sa.Integer, primary_key=True),
        _column("id", unique=True),
        _column("job"),
        _column("workspace", index=True),
        _column("spec", sa.Text),
        _column("wanted", sa.Boolean),
        _column("open", sa.Boolean, index=True),
        _column("launch", sa.Text, nullable=True),
        _column("ending", sa.Text, nullable=True),
        _column("ended_at", sa.Text, nullable=True),
        _column("cost_usd", sa.Float),
        _column("stranded", sa.Text, nullable=True),
    )
    op.create_table(
        "approval",
        _column("source", primary_key=True),
        _column("pull", index=True),
        _column("who"),
        _column("commit"),
        _column("base"),
        _column("tip"),
        _column("cut", nullable=True),
        _column("official", sa.Boolean),
        _column("at", sa.Text),
    )
    op.create_table(
        "hold",
        _column("account", primary_key=True),
        _column("key", primary_key=True),
        _column("hold", sa.Text),
    )
    op.create_table(
        "blocker",
        _column("id", sa.Integer, primary_key=True),
        _column("owner", index=True),
        _column("subject", index=True),
        _column("blocker", sa.Text),
        _column("since", sa.Text),
    )
    op.create_table("seen", _column("key", primary_key=True), _column("value"))
    op.create_table(
        "history",
        _column("id", sa.Integer, primary_key=True),
        _column("at", sa.Text),
        _column("job"),
        _column("what"),
        _column("detail"),
    )

"""Which engine and model a session ran on, and its tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("engine", "model"):
        op.add_column("session", sa.Column(name, sa.String, nullable=False, server_default=""))
    for name in ("input_tokens", "cached_tokens", "output_tokens"):
        op.add_column("session", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.add_column("approval", sa.Column("via", sa.String, nullable=False, server_default=""))
    for name in ("urgent", "denies"):
        op.add_column("approval", sa.Column(name, sa.Boolean, nullable=False, server_default="0"))

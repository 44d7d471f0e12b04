"""Deployed workflows, and what their triggers have seen."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "deployments",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "deployed",
        _deployment("name"),
        sa.Column("blueprint", sa.LargeBinary, nullable=False),
        sa.Column("access", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "arrivals",
        _deployment("workflow"),
        sa.Column("trigger", sa.String, primary_key=True),
        sa.Column("subject", sa.LargeBinary, primary_key=True),
        sa.Column("version", sa.String, nullable=False),
        sa.Column("arrived", sa.Float, nullable=False),
        sa.Column("size", sa.Integer),
        sa.Column("stamp", sa.String, nullable=False),
        sa.Column("fate", sa.String, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("arrivals_by_fate", "arrivals", ["workflow", "fate", "arrived"])


def _deployment(column: str) -> sa.Column[str]:
    return sa.Column(
        column, sa.String, sa.ForeignKey("deployments.name", ondelete="CASCADE"), primary_key=True
    )

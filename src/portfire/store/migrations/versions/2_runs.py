"""The runs of workflows, and their blueprints."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("workflow", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
        sa.Column("access", sa.LargeBinary),
    )
    op.create_index("runs_by_state", "runs", ["state", "position"])
    op.create_index("runs_by_workflow", "runs", ["workflow", "position"])
    op.create_index("runs_by_workflow_and_state", "runs", ["workflow", "state", "position"])
    op.create_table(
        "blueprints",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )

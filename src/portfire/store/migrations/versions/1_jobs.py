"""Jobs, their specs and attempts, and their callers' access."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_index("jobs_by_state", "jobs", ["state", "position"])
    op.create_index("jobs_by_activity", "jobs", ["active", "position"])
    op.create_table("specs", _job_id(), sa.Column("spec", sa.LargeBinary, nullable=False))
    op.create_table(
        "attempts",
        _job_id(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("record", sa.LargeBinary, nullable=False),
        sa.Column("checkpoint", sa.LargeBinary),
    )
    op.create_table("access", _job_id(), sa.Column("content", sa.LargeBinary, nullable=False))


def _job_id() -> sa.Column[str]:
    return sa.Column("job_id", sa.String, sa.ForeignKey("jobs.id"), primary_key=True)

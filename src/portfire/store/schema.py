"""The tables as they are today. A change here needs a migration, and a new `REVISION`.

Records are the scheduler's own structs as JSON. What queries filter on is repeated in columns.
"""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, LargeBinary, MetaData, String, Table

REVISION = "2"

metadata = MetaData()

jobs = Table(
    "jobs",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("state", String, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("record", LargeBinary, nullable=False),
    Index("jobs_by_state", "state", "position"),
    Index("jobs_by_activity", "active", "position"),
)

specs = Table(
    "specs",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("spec", LargeBinary, nullable=False),
)

attempts = Table(
    "attempts",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("record", LargeBinary, nullable=False),
    Column("checkpoint", LargeBinary),
)

# The caller's environment or credentials, for active jobs only.
access = Table(
    "access",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("workflow", String, nullable=False),
    Column("state", String, nullable=False),
    Column("record", LargeBinary, nullable=False),
    Column("access", LargeBinary),  # until the run ends
    Index("runs_by_state", "state", "position"),
    Index("runs_by_workflow", "workflow", "position"),
    Index("runs_by_workflow_and_state", "workflow", "state", "position"),
)

blueprints = Table(
    "blueprints",
    metadata,
    Column("digest", String, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

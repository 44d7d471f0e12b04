"""The tables as they are today. A change here needs a migration, and a new `REVISION`.

Records are the scheduler's own structs as JSON. What queries filter on is repeated in columns.
"""

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
)

REVISION = "3"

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

deployments = Table(
    "deployments",
    metadata,
    Column("name", String, primary_key=True),
    Column("record", LargeBinary, nullable=False),
)

deployed = Table(
    "deployed",
    metadata,
    Column("name", ForeignKey("deployments.name", ondelete="CASCADE"), primary_key=True),
    Column("blueprint", LargeBinary, nullable=False),
    Column("access", LargeBinary, nullable=False),
)

# The latest version of each file that a trigger has seen, and the due times that have no run yet.
arrivals = Table(
    "arrivals",
    metadata,
    Column("workflow", ForeignKey("deployments.name", ondelete="CASCADE"), primary_key=True),
    Column("trigger", String, primary_key=True),
    Column("subject", LargeBinary, primary_key=True),
    Column("version", String, nullable=False),
    Column("arrived", Float, nullable=False),
    Column("size", Integer),
    Column("stamp", String, nullable=False),
    Column("fate", String, nullable=False),
    Index("arrivals_by_fate", "workflow", "fate", "arrived"),
    sqlite_with_rowid=False,
)

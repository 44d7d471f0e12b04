"""What clients and the server say to each other about deployments."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from portfire.scheduling.job import State
from portfire.workflows.blueprint import Blueprint

Count = Annotated[int, Meta(ge=1)]


class Access(Struct):
    bases: list[bytes]
    buckets: dict[str, bytes]
    """By the name of the trigger."""


class Deploy(Struct):
    blueprint: Blueprint
    access: Access
    max_runs: Count | None = None
    replace: bool = False
    """Whether it may take the place of another file's workflow."""


class Backfill(Struct):
    name: str
    trigger: str | None
    start: str | None
    end: str | None
    limit: Count
    dry_run: bool


class Backfilled(Struct):
    trigger: str
    runs: list[str]
    """Their times or files."""
    skipped: int
    """How many have a run already, or are about to."""
    paused: bool


class LastRun(Struct):
    id: str
    state: State
    subject: str


class TriggerStatus(Struct, kw_only=True):
    name: str
    state: Literal["active", "paused", "failing"]
    cron: str | None
    time_zone: str | None
    files: str | None
    pattern: str | None
    outputs: list[str]
    next_time: datetime | None
    waiting: int
    """Complete files, or due times, that have no run yet."""
    incomplete: int
    next_up: list[str]
    """The first few of both kinds."""
    running: int
    last_run: LastRun | None
    problems: list[str]


class DeploymentStatus(Struct, kw_only=True):
    name: str
    file: str
    paused: bool
    max_runs: int
    deployed_at: datetime
    triggers: list[TriggerStatus]


class Changed(Struct):
    deployment: DeploymentStatus
    notes: list[str]

"""What clients and the server say to each other about runs, as JSON."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from portfire.scheduling.job import FINISHED, State
from portfire.workflows.blueprint import Blueprint, Facts
from portfire.workflows.run import StepState


class Start(Struct):
    blueprint: Blueprint
    access: list[bytes]
    facts: Facts


class Resume(Struct):
    after: int
    """How many retries the caller knows of, so that a repeated request starts nothing more."""
    blueprint: Blueprint
    access: list[bytes]
    again: list[str] = []


class RunSearch(Struct):
    limit: Annotated[int, Meta(ge=1, le=100_000)] = 50
    workflow: str | None = None
    state: list[State] = []


class Clean(Struct):
    name: str | None
    """A run's id, or a workflow's name."""
    older_than: float
    dry_run: bool


class Cleaned(Struct):
    id: str
    name: str
    bytes: int


class StepStatus(Struct, kw_only=True):
    name: str
    state: StepState
    reason: str
    tries: int
    exit_code: int | None
    job: str | None
    started_at: datetime | None
    ended_at: datetime | None


class RunSummary(Struct, kw_only=True):
    id: str
    name: str
    state: State
    reason: str
    trigger: str | None
    file: str | None
    time: str
    submitted_at: datetime
    ended_at: datetime | None
    counts: dict[StepState, int]
    cleaned: bool

    @property
    def finished(self) -> bool:
        return self.state in FINISHED


class RunStatus(RunSummary, kw_only=True):
    scratch: str
    retries: int
    jobs: list[str]
    steps: list[StepStatus]


class Started(Struct):
    run: RunSummary
    notes: list[str]


class Watch(Struct, kw_only=True):
    follow: bool = False
    output: bool = False
    step: str | None = None
    """Only this step's output, without its name before each line."""
    skip_jobs: Annotated[int, Meta(ge=0)] = 0
    read: dict[str, Annotated[int, Meta(ge=0)]] = {}
    """How many bytes of each attempt's log have been dealt with."""


class Printed(Struct, tag=True):
    data: bytes
    attempt: str
    read: int


class Changed(Struct, tag=True):
    """Sent at each change, and every second."""

    run: RunSummary
    steps: list[StepStatus]
    """All of them at first, and then those that have changed."""

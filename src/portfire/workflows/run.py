"""What is known of one run of a workflow. Times are in seconds since the epoch."""

from typing import Literal

from msgspec import Struct

from portfire.scheduling.job import FINISHED, State
from portfire.workflows.blueprint import Facts

StepState = Literal["waiting", "queued", "running", "succeeded", "failed", "killed", "skipped"]
"""A `queued` step is part of a job that has not got to it. A `skipped` one depends on one that failed."""


class StepRun(Struct, omit_defaults=True, kw_only=True):
    state: StepState = "waiting"
    reason: str = ""
    exit_code: int | None = None
    started_at: float | None = None
    ended_at: float | None = None
    job: str | None = None
    """The latest that it was part of."""
    tries: int = 0
    """How many are known to have started, or may have."""
    first_try: int = 1
    """The first whose end is not known."""
    last_try: int = 1
    """The last that needs no `portfire retry`."""
    cut_offs: int = 0
    """Bounds its tries even where the ledger turns out to end with the driver."""
    asked: bool = False
    """It has been retried by hand, and has not started since."""
    saved: bool = False
    """Its result, once it has succeeded, is in the scratch location."""
    alone: str | None = None
    """Why it turned out unable to share an application."""


class Launch(Struct, omit_defaults=True):
    """One job of the run."""

    job: str
    base: int
    steps: list[str]
    plain: bool = False
    """The job is its one step, with no runner to report on it."""
    ledger: bool = False
    """Its runner records each try where a later runner will find it."""
    closed: bool = False
    moved: bool = False
    """Some step has started or ended in it."""
    ended: bool = False


class Run(Struct, kw_only=True):
    id: str
    workflow: str
    blueprint: str
    """A digest, under which runs share it."""
    facts: Facts
    trigger: str | None = None
    user: str | None = None
    submitted_at: float
    steps: dict[str, StepRun]
    launches: list[Launch] = []
    state: State = "queued"
    reason: str = ""
    retries: int = 0
    """How often it has been retried by hand."""
    not_before: float = 0
    unwanted: bool = False
    ended_at: float | None = None
    cleaned: bool = False
    """Its folder has been given up, and with it the chance of a retry."""

    @property
    def finished(self) -> bool:
        return self.state in FINISHED

    @property
    def live(self) -> list[Launch]:
        return [launch for launch in self.launches if not launch.ended]

    @property
    def seconds(self) -> dict[str, float]:
        """How long each step took to succeed."""
        return {
            name: step.ended_at - step.started_at
            for name, step in self.steps.items()
            if step.state == "succeeded" and step.started_at and step.ended_at
        }

"""What is known of a job. Times are in seconds since the epoch."""

from typing import Literal

from msgspec import Struct

from portfire.scheduling.demand import Demand
from portfire.scheduling.reports import Outcome, Progress
from portfire.spec.policy import Policy
from portfire.spec.settings import TargetKind

State = Literal["queued", "starting", "running", "succeeded", "failed", "killed"]
UNFINISHED: tuple[State, ...] = ("queued", "starting", "running")
FINISHED: tuple[State, ...] = ("succeeded", "failed", "killed")

ID_LENGTH = 12
RUN_PREFIX = "run-"
"""Tells the id of a workflow's run from a job's."""


def job_id_for(key: str) -> str:
    """The same key always names the same job, so a repeated submission finds the first."""
    from base64 import b32encode
    from hashlib import sha256  # loads OpenSSL, which most commands can do without

    return b32encode(sha256(key.encode(errors="replace")).digest()[:10]).decode().lower()[:ID_LENGTH]


def attempt_id(job_id: str, number: int) -> str:
    return f"{job_id}-{number}"


class Attempt(Struct, frozen=True, kw_only=True):
    number: int
    created_at: float
    start_by: float | None
    """None while only capacity is lacking. The time allowed begins anew after that."""
    progress: Progress = Progress()
    stopping: str | None = None
    """Why it was told to stop."""
    outcome: Outcome | None = None
    allowance: int | None = None
    """How many executors it may have. None if they pass no gate."""
    queued_at: float | None = None
    """When the job joined the line for it, which is its place again if it is preempted."""
    preempted: bool = False
    """It was told to stop so that another job could have its room."""


class Tally(Struct, frozen=True, omit_defaults=True):
    """The setbacks that count against each allowance of retries."""

    failures: int = 0
    refusals: int = 0
    mishaps: int = 0
    preemptions: int = 0
    """Those among `Job.runs`. They count against nothing."""


class Job(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    target: str
    target_kind: TargetKind
    policy: Policy
    submitted_at: float
    demand: Demand = Demand()
    namespace: str | None = None
    user: str | None = None
    """Set only where it has been proved."""
    series: str = ""
    """Is shared by the runs of one recurring job, whose run times foretell each other."""
    queue: str | None = None
    """The path of the leaf that it is placed in."""
    state: State = "queued"
    reason: str = ""
    """Why it is in that state, where there is something to say."""
    attempt: Attempt | None = None
    """The latest."""
    runs: int = 0
    """How many attempts have ended in which its code may have run."""
    tally: Tally = Tally()
    not_before: float | None = None
    """When a queued job may start. None holds it until it is retried by hand."""
    in_line: bool = False
    """Its `reason` says what room it waits for."""
    unwanted: bool = False
    """Someone has killed or interrupted it, so it gets no further attempt."""
    ended_at: float | None = None
    remove_at: float | None = None
    """When to delete what a finished job left on its target."""
    kept_by: str | None = None
    """What holds the job's record, where the store is only an index."""

    @property
    def attempts(self) -> int:
        return self.attempt.number if self.attempt else 0

    @property
    def finished(self) -> bool:
        return self.state in FINISHED

    @property
    def live_attempt(self) -> Attempt | None:
        return self.attempt if self.attempt and not self.attempt.outcome else None

    @property
    def active(self) -> bool:
        """Whether there is anything left to do for it."""
        return not self.finished or self.remove_at is not None

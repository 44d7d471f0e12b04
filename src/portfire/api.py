"""What clients and the server say to each other, as JSON."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from portfire.scheduling.job import FINISHED, State
from portfire.scheduling.queues.answers import PoolUse, QueueUse
from portfire.spec.job import JobSpec
from portfire.spec.settings import TargetKind

VERSION_HEADER = "Portfire-Version"
KEY_HEADER = "Idempotency-Key"
MAX_REQUEST_BYTES = 32 << 20
MAX_LISTED = 1_000_000

Count = Annotated[int, Meta(ge=0)]
Stream = Literal["stdout", "stderr"]


class Submission(Struct):
    target: str
    target_kind: TargetKind
    spec: JobSpec
    access: bytes
    settings_file: str | None = None


class QueuesWanted(Struct):
    settings_file: str | None = None


class QueuesReport(Struct):
    root: QueueUse | None
    pools: tuple[PoolUse, ...]
    source: str | None
    problem: str | None
    """Why the source as it is now is not in force."""
    notes: list[str]


class Site(Struct):
    """A cluster in which to look for SparkApplications, as the caller."""

    target: str
    namespace: str
    place: dict[str, str]
    access: bytes


class Search(Struct):
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED)] = 50
    state: list[State] = []
    sites: list[Site] = []


class Kill(Struct):
    signal: Annotated[int, Meta(ge=1, le=31)] | None = None


class Retry(Struct):
    after_attempt: int
    """The latest attempt that the caller knows of, so that a repeated request starts nothing more."""
    access: bytes


class JobSummary(Struct, kw_only=True):
    id: str
    name: str
    state: State
    reason: str
    target: str
    target_kind: TargetKind
    queue: str | None
    attempts: int
    exit_code: int | None
    submitted_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    details: dict[str, str]

    @property
    def finished(self) -> bool:
        return self.state in FINISHED


class Accepted(Struct):
    job: JobSummary
    notes: list[str]


class Found(Struct):
    jobs: list[JobSummary]
    notes: list[str]


class AttemptSummary(Struct, kw_only=True):
    number: int
    outcome: str | None
    reason: str
    exit_code: int | None
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class JobStatus(JobSummary, kw_only=True):
    application: str
    main_class: str | None
    arguments: list[str]
    conf: dict[str, str]
    place: dict[str, str]
    notes: list[str]
    history: list[AttemptSummary]


class Cursor(Struct):
    """How much of a job's log has been read. Attempt 0 stands for the latest."""

    attempt: Count = 0
    stdout: Count = 0
    """In bytes."""
    stderr: Count = 0


class Output(Struct, tag=True):
    stream: Stream
    data: bytes
    cursor: Cursor
    """Where to carry on after this piece."""


class Update(Struct, tag=True):
    """Sent at each change, and every second."""

    job: JobSummary


class End(Struct, tag=True):
    """Tells a whole stream from a broken one."""


Frame = Output | Update | End


class ServerStatus(Struct):
    pid: int
    private: bool
    unfinished_jobs: int
    active_triggers: int = 0


class Problem(Struct):
    error: str

"""Events go into the scheduler, and commands come out."""

from msgspec import Struct

from portfire.scheduling.job import Job
from portfire.scheduling.reports import Outcome, Progress


class Submitted(Struct):
    job: Job


class Recovered(Struct):
    """A job was found where its record is kept, in whatever state an earlier server left it."""

    job: Job


class RetryRequested(Struct):
    """Carries the job, since the scheduler forgets finished ones."""

    job: Job


class KillRequested(Struct):
    job_id: str
    signal: int | None = None


class Progressed(Struct):
    job_id: str
    attempt: int
    progress: Progress
    fresh: bool = False
    """It answers a `Look`, so a deadline may be enforced on it."""


class Ended(Struct):
    job_id: str
    attempt: int
    outcome: Outcome


class Removed(Struct):
    job_id: str


class Released(Struct):
    """The job is no longer this server's, and is left as it is."""

    job_id: str


class Tick(Struct):
    """Time has passed."""


Event = (
    Submitted | Recovered | RetryRequested | KillRequested | Progressed | Ended | Removed | Released | Tick
)


class Save(Struct):
    """Every other command waits until the saves that came with it are durable."""

    job: Job


class Follow(Struct):
    """Start the latest attempt, or adopt it."""

    job: Job


class Look(Struct):
    job: Job


class Stop(Struct):
    job: Job
    signal: int | None = None


class Remove(Struct):
    job: Job


Command = Save | Follow | Look | Stop | Remove

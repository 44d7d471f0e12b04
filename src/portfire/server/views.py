"""Jobs as clients are shown them, with secrets masked."""

from datetime import UTC, datetime

from msgspec.structs import asdict

from portfire.api import AttemptSummary, JobStatus, JobSummary
from portfire.scheduling.job import Attempt, Job
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_job, mask_text


def summary(job: Job) -> JobSummary:
    attempt = job.attempt if job.state != "queued" else job.live_attempt
    return JobSummary(
        id=job.id,
        name=job.name,
        state=job.state,
        reason=job.reason,
        target=job.target,
        target_kind=job.target_kind,
        queue=job.queue,
        attempts=job.attempts,
        exit_code=attempt.outcome.exit_code if attempt and attempt.outcome else None,
        submitted_at=moment(job.submitted_at),
        started_at=moment_if_any(attempt.progress.started_at if attempt else None),
        ended_at=moment_if_any(job.ended_at),
        details=attempt.progress.details if attempt else {},
    )


def status(job: Job, spec: JobSpec, history: list[Attempt]) -> JobStatus:
    shown = mask_job(spec)
    return JobStatus(
        **asdict(summary(job)),
        application=shown.application,
        main_class=shown.main_class,
        arguments=shown.arguments,
        conf=shown.conf,
        place={name: mask_text(value) for name, value in shown.place.items()},
        notes=[mask_text(note) for note in shown.notes],
        history=[_attempt(attempt) for attempt in history],
    )


def _attempt(attempt: Attempt) -> AttemptSummary:
    outcome = attempt.outcome
    return AttemptSummary(
        number=attempt.number,
        outcome=outcome.kind if outcome else None,
        reason=outcome.message if outcome else attempt.progress.reason,
        exit_code=outcome.exit_code if outcome else None,
        created_at=moment(attempt.created_at),
        started_at=moment_if_any(attempt.progress.started_at),
        ended_at=moment_if_any(outcome.ended_at if outcome else None),
    )


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def moment_if_any(seconds: float | None) -> datetime | None:
    return None if seconds is None else moment(seconds)

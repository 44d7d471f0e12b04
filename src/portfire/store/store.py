"""Reading and writing jobs. One thread may write while another reads."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from msgspec import json
from sqlalchemy.dialects.sqlite import insert

from portfire.errors import NoSuchJob
from portfire.scheduling.job import Attempt, Job, State
from portfire.spec.job import JobSpec, Json
from portfire.store.database import failures_of, open_database
from portfire.store.schema import access, attempts, jobs, specs


class Batch:
    """Changes that are committed together. A later one replaces an earlier one to the same row."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.attempts: dict[tuple[str, int], Attempt] = {}
        self.specs: dict[str, JobSpec] = {}
        self.access: dict[str, bytes] = {}
        self.checkpoints: dict[tuple[str, int], bytes] = {}
        self.forgotten: set[str] = set()
        """Deleted before anything else is written."""
        self.others: dict[Hashable, tuple[sa.Executable, dict[str, Any] | list[dict[str, Any]]]] = {}
        """Statements for the tables that are not about jobs, by the row that each changes."""
        self.erases = False
        """Whether one of those erases a caller's access."""

    def forget(self, job_id: str) -> None:
        self.forgotten.add(job_id)
        self.specs.pop(job_id, None)
        if self.jobs.pop(job_id, None):
            self.attempts = {key: attempt for key, attempt in self.attempts.items() if key[0] != job_id}

    def save(self, job: Job) -> None:
        self.jobs[job.id] = job
        if job.attempt:
            self.attempts[job.id, job.attempts] = job.attempt

    @property
    def retired(self) -> list[str]:
        """The jobs that need their callers' access no longer."""
        return [job.id for job in self.jobs.values() if not job.active and not job.kept_by]


def upsert(table: sa.Table, key: list[str], *changing: str) -> sa.Executable:
    statement = insert(table)
    return statement.on_conflict_do_update(key, set_={name: statement.excluded[name] for name in changing})


_JOB, _NUMBER = sa.bindparam("job", type_=sa.String), sa.bindparam("attempt", type_=sa.Integer)
_THE_ATTEMPT = (attempts.c.job_id == _JOB) & (attempts.c.number == _NUMBER)

_SAVE_JOB = upsert(jobs, ["id"], "state", "active", "record")
_SAVE_ATTEMPT = upsert(attempts, ["job_id", "number"], "record")
_SAVE_SPEC = upsert(specs, ["job_id"], "spec")
_SAVE_ACCESS = upsert(access, ["job_id"], "content")
_SAVE_CHECKPOINT = attempts.update().where(_THE_ATTEMPT)
_ERASE_ACCESS = access.delete().where(access.c.job_id == _JOB)
_FORGET = (
    *(table.delete().where(table.c.job_id == _JOB) for table in (attempts, specs)),
    jobs.delete().where(jobs.c.id == _JOB),
)

_READ_JOB = sa.select(jobs.c.record).where(jobs.c.id == _JOB)
_READ_SPEC = sa.select(specs.c.spec).where(specs.c.job_id == _JOB)
_READ_ACCESS = sa.select(access.c.content).where(access.c.job_id == _JOB)
_READ_CHECKPOINT = sa.select(attempts.c.checkpoint).where(_THE_ATTEMPT)
_READ_HISTORY = sa.select(attempts.c.record).where(attempts.c.job_id == _JOB)


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = open_database(path)

    def close(self) -> None:
        self._engine.dispose()

    def commit(self, batch: Batch) -> None:
        with failures_of(self._path), self._engine.begin() as connection:

            def each(statement: sa.Executable, rows: list[dict[str, Any]]) -> None:
                if rows:
                    connection.execute(statement, rows)

            for statement in _FORGET:
                each(statement, [{"job": job} for job in batch.forgotten])
            each(_SAVE_JOB, [_job_row(job) for job in batch.jobs.values()])
            each(_SAVE_SPEC, [{"job_id": job, "spec": json.encode(s)} for job, s in batch.specs.items()])
            each(_SAVE_ACCESS, [{"job_id": job, "content": data} for job, data in batch.access.items()])
            each(_SAVE_ATTEMPT, [_attempt_row(job, attempt) for (job, _), attempt in batch.attempts.items()])
            each(
                _SAVE_CHECKPOINT,
                [{"job": job, "attempt": n, "checkpoint": c} for (job, n), c in batch.checkpoints.items()],
            )
            each(_ERASE_ACCESS, [{"job": job} for job in batch.retired])
            for other, row in batch.others.values():
                connection.execute(other, row)

    def scrub(self) -> None:
        """Empties the write-ahead log, which still holds what has been erased."""
        with failures_of(self._path), self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def find(self, job_id: str) -> Job | None:
        return next((json.decode(record, type=Job) for record in self.read(_READ_JOB, job=job_id)), None)

    def job(self, job_id: str) -> Job:
        if not (job := self.find(job_id)):
            raise NoSuchJob(job_id)
        return job

    def newest(self, limit: int, states: Sequence[State] = ()) -> list[Job]:
        # One query for each state, since SQLite would sort every match of an IN.
        query = sa.select(jobs.c.position, jobs.c.record).order_by(jobs.c.position.desc()).limit(limit)
        queries = [query.where(jobs.c.state == state) for state in set(states)] or [query]
        with failures_of(self._path), self._engine.connect() as connection:
            rows = [(position, record) for each in queries for position, record in connection.execute(each)]
        return [json.decode(record, type=Job) for _, record in sorted(rows, reverse=True)[:limit]]

    def active(self) -> list[Job]:
        query = sa.select(jobs.c.record).where(jobs.c.active == sa.true()).order_by(jobs.c.position)
        return [json.decode(record, type=Job) for record in self.read(query)]

    def spec(self, job_id: str) -> JobSpec:
        for spec in self.read(_READ_SPEC, job=job_id):
            return json.decode(spec, type=JobSpec)
        raise NoSuchJob(job_id)

    def access(self, job_id: str) -> bytes:
        return b"".join(self.read(_READ_ACCESS, job=job_id))

    def checkpoint(self, job_id: str, number: int) -> Json:
        (saved,) = self.read(_READ_CHECKPOINT, job=job_id, attempt=number)
        return json.decode(saved or b"{}", type=Json)

    def history(self, job_id: str, limit: int) -> list[Attempt]:
        """The latest attempts, oldest first."""
        records = self.read(_READ_HISTORY.order_by(attempts.c.number.desc()).limit(limit), job=job_id)
        return [json.decode(record, type=Attempt) for record in reversed(records)]

    def rows(self, query: sa.Executable, **parameters: object) -> Sequence[Any]:
        with failures_of(self._path), self._engine.connect() as connection:
            return connection.execute(query, parameters).all()

    def read(self, query: sa.Executable, **parameters: object) -> Sequence[bytes]:
        with failures_of(self._path), self._engine.connect() as connection:
            return connection.execute(query, parameters).scalars().all()


def _job_row(job: Job) -> dict[str, Any]:
    return {"id": job.id, "state": job.state, "active": job.active, "record": json.encode(job)}


def _attempt_row(job_id: str, attempt: Attempt) -> dict[str, Any]:
    return {"job_id": job_id, "number": attempt.number, "record": json.encode(attempt)}

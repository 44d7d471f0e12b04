"""The one place where decisions are made: events and the time go in, commands come out."""

import heapq
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from portfire.scheduling import lifecycle
from portfire.scheduling.job import Job, State
from portfire.scheduling.messages import (
    Command,
    Ended,
    Event,
    Follow,
    KillRequested,
    Look,
    Progressed,
    Recovered,
    Released,
    Remove,
    Removed,
    RetryRequested,
    Save,
    Stop,
    Submitted,
)


class Scheduler:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        """The active ones."""
        self.finished: Counter[State] = Counter()
        """How many jobs have ended in each state."""
        self._due: dict[str, float] = {}
        self._timers: list[tuple[float, str]] = []
        """A heap, in which entries that differ from `_due` are void."""

    def handle(self, event: Event, now: float) -> list[Command]:
        """Raises InvalidInput, and changes nothing, for a request that cannot be granted."""
        return [*self._apply(event, now), *self._run_timers(now)]

    def next_due(self) -> float | None:
        """When a `Tick` is next needed."""
        while self._timers and self._due.get(self._timers[0][1]) != self._timers[0][0]:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def _apply(self, event: Event, now: float) -> Iterator[Command]:
        match event:
            case Submitted(job):
                yield from self._put(lifecycle.submitted(job, now))
            case Recovered(job):
                self._track(job)
                if job.live_attempt:
                    yield Follow(job)
                    if job.live_attempt.stopping:
                        yield Stop(job)
            case RetryRequested(job):
                yield from self._put(lifecycle.retried(job, now))
            case KillRequested(job_id, signal) if job_id in self.jobs:
                job = lifecycle.killed(self.jobs[job_id], signal is not None, now)
                yield from self._put(job)
                if job.live_attempt:
                    yield Stop(job, signal)
            case Progressed(job_id, attempt, progress, fresh) if self._is_live(job_id, attempt):
                job = lifecycle.progressed(self.jobs[job_id], progress, now)
                deadline = lifecycle.due(job)
                if fresh and deadline is not None and deadline <= now:
                    yield from self._put(job := lifecycle.overdue(job))
                    yield Stop(job)
                else:
                    yield from self._put(job)
            case Ended(job_id, attempt, outcome) if self._is_live(job_id, attempt):
                yield from self._put(lifecycle.ended(self.jobs[job_id], outcome, now))
            case Removed(job_id) if job_id in self.jobs:
                yield from self._put(replace(self.jobs[job_id], remove_at=None))
            case Released(job_id):
                self.jobs.pop(job_id, None)
                self._due.pop(job_id, None)

    def _run_timers(self, now: float) -> Iterator[Command]:
        while (due := self.next_due()) is not None and due <= now:
            job = self.jobs[heapq.heappop(self._timers)[1]]
            del self._due[job.id]
            if job.finished:
                yield Remove(job)
            elif job.live_attempt:
                yield Look(job)
            else:  # every queued job is admitted
                yield from self._put(job := lifecycle.admitted(job, now))
                yield Follow(job)

    def _is_live(self, job_id: str, number: int) -> bool:
        attempt = self.jobs[job_id].live_attempt if job_id in self.jobs else None
        return attempt is not None and attempt.number == number

    def _put(self, job: Job) -> Iterator[Command]:
        if job != (before := self.jobs.get(job.id)):
            yield Save(job)
        if job.finished and before and not before.finished:
            self.finished[job.state] += 1
        self._track(job)

    def _track(self, job: Job) -> None:
        if job.active:
            self.jobs[job.id] = job
        else:
            self.jobs.pop(job.id, None)
        due = lifecycle.due(job)
        if due is None:
            self._due.pop(job.id, None)
        elif due != self._due.get(job.id):
            self._due[job.id] = due
            heapq.heappush(self._timers, (due, job.id))
        # Void entries behind a far-off timer would otherwise pile up.
        if len(self._timers) > 2 * len(self._due) + 64:
            self._timers = sorted((at, job_id) for job_id, at in self._due.items())

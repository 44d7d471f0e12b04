"""Records each decision, then acts on it."""

import asyncio
import logging
import time
from base64 import b32encode
from collections import Counter
from collections.abc import Coroutine, Iterable
from functools import partial
from hashlib import sha256
from typing import Any
from weakref import WeakValueDictionary

from portfire.api import Submission
from portfire.engine.attempt import LiveAttempt
from portfire.engine.journal import Journal
from portfire.engine.waiting import within
from portfire.errors import InvalidInput, NoSuchJob
from portfire.home import Home
from portfire.scheduling import messages
from portfire.scheduling.job import ID_LENGTH, Job, State
from portfire.scheduling.messages import Command, Event
from portfire.scheduling.scheduler import Scheduler
from portfire.spec.masking import mask_text
from portfire.spec.policy import policy
from portfire.spec.settings import TargetKind
from portfire.store.database import StoreError
from portfire.store.store import Store
from portfire.targets import target_of
from portfire.targets.base import Run, Runner

# Timers go by the wall clock, which runs on while the machine sleeps and the event loop's does not.
_LONGEST_NAP = 1.0
_CATCHING_UP = 2.0

log = logging.getLogger(__name__)


def job_id_for(key: str) -> str:
    """The same key always names the same job, so a repeated submission finds the first."""
    return b32encode(sha256(key.encode(errors="replace")).digest()).decode().lower()[:ID_LENGTH]


class Engine:
    def __init__(self, home: Home, store: Store) -> None:
        self.home = home
        self.store = store
        self.finished: Counter[State] = Counter()
        """How many jobs have ended in each state since start-up."""
        self._scheduler = Scheduler()
        self._journal = Journal(store)
        self._runners: dict[TargetKind, Runner] = {}
        self._live: dict[str, LiveAttempt] = {}
        self._changes: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._tasks = asyncio.TaskGroup()
        self._alarm: asyncio.TimerHandle | None = None
        for job in store.active():
            self._handle(messages.Recovered(job))
        self._adopted = set(self._scheduler.jobs)

    @property
    def active_jobs(self) -> list[Job]:
        return list(self._scheduler.jobs.values())

    @property
    def busy(self) -> bool:
        return bool(self._scheduler.jobs)

    async def run(self) -> None:
        """Runs until it is cancelled or the store fails. Either way, jobs carry on and can be adopted."""
        try:
            async with self._tasks:
                await self._journal.run()
        except* StoreError as failures:
            raise failures.exceptions[0] from None
        finally:
            if self._alarm:
                self._alarm.cancel()
            for runner in self._runners.values():
                await runner.close()

    async def submit(self, key: str, submission: Submission) -> Job:
        job_id, spec = job_id_for(key), submission.spec
        if not self._journal.latest(job_id):
            job = Job(
                id=job_id,
                name=mask_text(spec.name),
                target=submission.target,
                target_kind=submission.target_kind,
                policy=policy(spec.settings),
                submitted_at=time.time(),
            )
            target_of(job.target_kind).check(spec)
            self._journal.batch.specs[job_id] = spec
            self._journal.batch.access[job_id] = submission.access
            self._handle(messages.Submitted(job))
            return await self._settled(job_id)
        job = await self._settled(job_id)
        if self.store.spec(job_id) != spec:
            raise InvalidInput(f"that idempotency key was used for another job, {job_id}")
        return job

    async def kill(self, job_id: str, signal: int | None) -> Job:
        self._handle(messages.KillRequested(job_id, signal))
        return await self._settled(job_id)

    async def retry(self, job_id: str, after_attempt: int, access: bytes) -> Job:
        if not (job := self._journal.latest(job_id)):
            raise NoSuchJob(job_id)
        if job.attempts <= after_attempt:
            self._handle(messages.RetryRequested(job))
            self._journal.batch.access[job_id] = access
        return await self._settled(job_id)

    async def catch_up(self, jobs: Iterable[Job]) -> bool:
        """Gives jobs that ran on with no server a moment to be looked at, the first time they are asked for.

        Returns whether there were any, in which case they are worth reading again.
        """
        if not (stale := self._adopted.intersection(job.id for job in jobs)):
            return False
        self._adopted -= stale
        await self._journal.durable()  # by then they are being followed
        attempts = [self._live[job_id] for job_id in stale if job_id in self._live]
        for attempt in attempts:
            self._spawn(attempt.look())
        await asyncio.gather(*(within(_CATCHING_UP, attempt.heard_from) for attempt in attempts))
        await self._journal.durable()
        return True

    def next_change(self, job_id: str) -> asyncio.Event:
        """Is set when the stored job next changes."""
        return self._changes.setdefault(job_id, asyncio.Event())

    def run_of(self, job_id: str, number: int) -> Run | None:
        attempt = self._live.get(job_id)
        return attempt.run if attempt and attempt.number == number else None

    async def _settled(self, job_id: str) -> Job:
        await self._journal.durable()
        return self.store.job(job_id)

    def _handle(self, event: Event) -> None:
        now = time.time()
        for command in self._scheduler.handle(event, now):
            if isinstance(command, messages.Save):
                self._journal.batch.save(command.job)
            self._journal.then(partial(self._carry_out, command))
        if self._alarm:
            self._alarm.cancel()
        if (due := self._scheduler.next_due()) is not None:
            nap = min(due - now, _LONGEST_NAP)
            self._alarm = asyncio.get_running_loop().call_later(nap, self._handle, messages.Tick())

    def _carry_out(self, command: Command) -> None:
        job = command.job
        live = self._live.get(job.id)
        match command:
            case messages.Save():
                if live and not job.live_attempt:
                    del self._live[job.id]
                if changed := self._changes.pop(job.id, None):
                    changed.set()
                if job.finished and not job.active:
                    self.finished[job.state] += 1
            case messages.Follow():
                self._live[job.id] = self._attempt(job, job.attempts)
                self._spawn(self._live[job.id].follow())
            case messages.Look() if live:
                self._spawn(live.look())
            case messages.Stop(signal=signal) if live:
                live.stop(signal)
            case messages.Remove():
                self._spawn(self._remove(job))

    def _attempt(self, job: Job, number: int) -> LiveAttempt:
        if job.target_kind not in self._runners:
            self._runners[job.target_kind] = target_of(job.target_kind).runner()
        folder, runner = self.home.attempt_folder(job.id, number), self._runners[job.target_kind]
        return LiveAttempt(job.id, number, folder, runner, self.store, self._journal, self._handle)

    async def _remove(self, job: Job) -> None:
        for number in range(1, job.attempts + 1):
            try:
                await self._attempt(job, number).run.remove()
            except Exception:
                log.exception("%s: what attempt %d left could not be removed", job.id, number)
        self._handle(messages.Removed(job.id))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.create_task(work)

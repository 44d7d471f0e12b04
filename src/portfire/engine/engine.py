"""Records each decision, then acts on it."""

import asyncio
import logging
import shutil
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from functools import partial
from weakref import WeakValueDictionary

from portfire.api import Submission
from portfire.engine.attempt import LiveAttempt
from portfire.engine.describing import job_of
from portfire.engine.journal import Journal
from portfire.engine.keeper import Keeper, StoreKeeper
from portfire.engine.pools import Pools
from portfire.engine.waiting import within
from portfire.errors import InvalidInput, NoSuchJob
from portfire.home import Home
from portfire.scheduling import messages
from portfire.scheduling.demand import Machines
from portfire.scheduling.job import Job, job_id_for
from portfire.scheduling.messages import Command, Event
from portfire.scheduling.queues import explaining
from portfire.scheduling.queues.answers import Queues, Why
from portfire.scheduling.scheduler import Scheduler
from portfire.spec.job import RUN
from portfire.spec.queues.tree import Queue
from portfire.spec.settings import TargetKind
from portfire.store.database import StoreError
from portfire.store.store import Batch, Store
from portfire.targets.base import Run, Runner

# Timers go by the wall clock, which runs on while the machine sleeps and the event loop's does not.
_LONGEST_NAP = 1.0
_CATCHING_UP = 2.0
_RUNS_RECALLED = 1000

log = logging.getLogger(__name__)


class Engine:
    def __init__(
        self, home: Home, store: Store, runner_for: Callable[[TargetKind], Runner], tree: Queue | None
    ) -> None:
        """It admits nothing until `resume`."""
        self._runner_for = runner_for
        self.home = home
        self.store = store
        self._scheduler = Scheduler()
        self.finished = self._scheduler.finished
        self.journal = Journal(store)
        self._runners: dict[TargetKind, Runner] = {}
        self._live: dict[str, LiveAttempt] = {}
        self._following: dict[str, asyncio.Task[None]] = {}
        self._keepers: dict[str, Keeper] = {}
        self._changes: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._tasks = asyncio.TaskGroup()
        self._alarm: asyncio.TimerHandle | None = None
        self._pools = Pools(self._scheduler, self._capacities, self._handle)
        self._tree = tree
        self._handle(messages.Paused())
        self._handle(messages.Configured(tree))
        for job in reversed(store.newest(_RUNS_RECALLED, ["succeeded"])):
            if job.attempt and job.ended_at:
                self._scheduler.handle(messages.Learnt(job.series, job.ended_at - job.attempt.created_at), 0)
        stale = Batch()
        for job in store.active():
            if job.kept_by:  # only its record can say whether it is still wanted, and this server's
                stale.forget(job.id)
            else:
                self._handle(messages.Recovered(job))
        if stale.forgotten:
            store.commit(stale)
        self._adopted = set(self._scheduler.jobs)

    @property
    def active_jobs(self) -> list[Job]:
        return list(self._scheduler.jobs.values())

    @property
    def busy(self) -> bool:
        """A job whose record is elsewhere can be found there again."""
        return any(not job.kept_by for job in self._scheduler.jobs.values())

    @property
    def trouble(self) -> str | None:
        return next(filter(None, (runner.trouble() for runner in self._runners.values())), None)

    async def run(self) -> None:
        """Runs until it is cancelled or the store fails. Either way, jobs carry on and can be adopted."""
        try:
            async with self._tasks:
                await self.journal.run()
        except* StoreError as failures:
            raise failures.exceptions[0] from None
        finally:
            if self._alarm:
                self._alarm.cancel()
            await self._pools.close()
            for runner in self._runners.values():
                await runner.close()

    def resume(self) -> None:
        """Every job that holds quota has been taken on."""
        self._handle(messages.Resumed())

    def configure(self, tree: Queue | None, fixed_targets: frozenset[str]) -> None:
        if tree is not self._tree:
            self._tree = tree
            self._handle(messages.Configured(tree))
        self._pools.fix(fixed_targets)

    def queues(self) -> Queues:
        return self._scheduler.queues()

    def why(self, job_id: str) -> Why:
        if job_id in self._scheduler.jobs:
            return self._scheduler.why(job_id, time.time())
        return explaining.plainly(self.store.job(job_id))

    async def submit(self, key: str, submission: Submission, user: str) -> Job:
        if not self.has(job_id := job_id_for(key)):
            self.accept(job_id, submission, user)
            return await self.settled(job_id)
        job = await self.settled(job_id)
        if self.store.spec(job_id) != submission.spec:
            raise InvalidInput(f"that idempotency key was used for another job, {job_id}")
        return job

    def accept(self, job_id: str, submission: Submission, user: str | None) -> None:
        """Takes a new job, which is committed together with whatever else is in the journal's batch."""
        self._handle(messages.Submitted(job_of(job_id, submission, user, time.time())))
        self.journal.batch.specs[job_id] = submission.spec
        self.journal.batch.access[job_id] = submission.access

    def take_on(self, job: Job, keeper: Keeper) -> None:
        """Carries on with a job whose record is kept outside the store, from the state that it is in.

        A keeper that is a `Runner` too runs the job itself.
        """
        self._keepers[job.id] = keeper
        self.journal.batch.specs[job.id] = keeper.spec
        self._save(job)
        self._handle(messages.Recovered(job))

    def look_into(self, job: Job, keeper: Keeper) -> None:
        """Takes on a job that another engine runs, of which nothing has been heard yet."""
        self.take_on(job, keeper)
        self._adopted.add(job.id)

    def has(self, job_id: str) -> bool:
        return self.journal.latest(job_id) is not None

    def runner(self, kind: TargetKind) -> Runner:
        if kind not in self._runners:
            self._runners[kind] = self._runner_for(kind)
        return self._runners[kind]

    def let_go(self, job_id: str, keep_log: bool) -> None:
        """Forgets such a job, and leaves its driver as it is."""
        job = self._scheduler.jobs.get(job_id)
        self._handle(messages.Released(job_id))
        if job:
            self._pools.mind(job)
        self._keepers.pop(job_id, None)
        self._live.pop(job_id, None)
        if following := self._following.pop(job_id, None):
            following.cancel()
        self._forget(job_id)
        if not keep_log:
            shutil.rmtree(self.home.attempt_folder(job_id, 1).parent, ignore_errors=True)

    async def kill(self, job_id: str, signal: int | None) -> Job:
        if isinstance(self._keepers.get(job_id), Runner):
            raise InvalidInput(
                f"job {job_id} is the {self.store.job(job_id).kept_by}; delete that to stop it"
            )
        self._handle(messages.KillRequested(job_id, signal))
        return await self.settled(job_id)

    async def retry(self, job_id: str, after_attempt: int, access: bytes) -> Job:
        if not (job := self.journal.latest(job_id)):
            raise NoSuchJob(job_id)
        if run := self.store.spec(job_id).place.get(RUN):  # which would never hear of what the job did
            raise InvalidInput(f"job {job_id} is part of a workflow's run; use `portfire retry {run}`")
        if job.attempts <= after_attempt:
            self._handle(messages.RetryRequested(job))
            self.journal.batch.access[job_id] = access
        return await self.settled(job_id)

    async def catch_up(self, jobs: Iterable[Job]) -> bool:
        """Gives jobs that ran on with no server a moment to be looked at, the first time they are asked for.

        Returns whether there were any, in which case they are worth reading again.
        """
        if not (stale := self._adopted.intersection(job.id for job in jobs)):
            return False
        self._adopted -= stale
        await self.journal.durable()  # by then they are being followed
        attempts = [self._live[job_id] for job_id in stale if job_id in self._live]
        for attempt in attempts:
            self._tasks.create_task(attempt.look())
        await asyncio.gather(*(within(_CATCHING_UP, attempt.heard_from) for attempt in attempts))
        await self.journal.durable()
        return True

    async def update_index(self) -> None:
        """Returns once the store shows the jobs that are kept elsewhere as they are now."""
        await self.journal.durable()

    def next_change(self, job_id: str) -> asyncio.Event:
        """Is set when the stored job next changes."""
        return self._changes.setdefault(job_id, asyncio.Event())

    def run_of(self, job_id: str, number: int) -> Run | None:
        attempt = self._live.get(job_id)
        return attempt.run if attempt and attempt.number == number else None

    def environment(self, job: Job, access: bytes) -> Mapping[str, str]:
        """The caller's variables that a job has seen. It may have ended, and its own `access` be erased."""
        attempt = self._attempt(job, job.attempts, self._keeper_of(job))
        attempt.access = access
        return attempt.run.environment()

    async def settled(self, job_id: str) -> Job:
        await self.journal.durable()
        return self.store.job(job_id)

    def _handle(self, event: Event) -> None:
        now = time.time()
        changed = [event.job] if isinstance(event, messages.Recovered) else []
        for command in self._scheduler.handle(event, now):
            if isinstance(command, messages.Save):
                self._save(command.job)
                changed.append(command.job)
            else:
                self._after_saves(command)
        if self._alarm:
            self._alarm.cancel()
        if (due := self._scheduler.next_due()) is not None:
            nap = min(due - now, _LONGEST_NAP)
            self._alarm = asyncio.get_running_loop().call_later(nap, self._handle, messages.Tick())
        for job in changed:
            self._pools.mind(job)
        self._pools.remind()

    def _save(self, job: Job) -> None:
        self.journal.batch.save(job)
        self.journal.once_written(partial(self._announce, job.id))
        self._after_saves(messages.Save(job))

    def _forget(self, job_id: str) -> None:
        self.journal.batch.forget(job_id)
        self.journal.once_written(partial(self._announce, job_id))

    def _after_saves(self, command: Command) -> None:
        keeper = self._keepers.get(command.job.id)
        when = self.journal.soon if keeper else self.journal.then
        when(partial(self._carry_out, command, keeper))

    def _carry_out(self, command: Command, keeper: Keeper | None) -> None:
        job = command.job
        if keeper is not self._keepers.get(job.id):  # it has been let go of since
            return
        live = self._live.get(job.id)
        match command:
            case messages.Save():
                if live and not job.live_attempt:
                    del self._live[job.id], self._following[job.id]
                if keeper:
                    keeper.changed(job)
            case messages.Follow():
                live = self._live[job.id] = self._attempt(job, job.attempts, self._keeper_of(job))
                self._following[job.id] = self._tasks.create_task(live.follow())
            case messages.Look() if live:
                self._tasks.create_task(live.look())
            case messages.Stop() if live and keeper and job.attempt and job.attempt.preempted:
                self._tasks.create_task(_stop_once_recorded(live, keeper))
            case messages.Stop(signal=signal) if live:
                live.stop(signal)
            case messages.Allow() if live and job.attempt:
                live.allow(job.attempt.allowance)
            case messages.Remove():
                self._tasks.create_task(self._remove(job, self._keeper_of(job)))

    def _announce(self, job_id: str) -> None:
        if changed := self._changes.pop(job_id, None):
            changed.set()

    def _keeper_of(self, job: Job) -> Keeper:
        return self._keepers.get(job.id) or StoreKeeper(job.id, self.store, self.journal)

    def _attempt(self, job: Job, number: int, keeper: Keeper) -> LiveAttempt:
        folder = self.home.attempt_folder(job.id, number)
        runner = keeper if isinstance(keeper, Runner) else self.runner(job.target_kind)
        allowance = job.attempt.allowance if job.attempt else None
        return LiveAttempt(job.id, number, folder, runner, keeper, self._handle, allowance)

    async def _capacities(self, job: Job) -> AsyncGenerator[Machines]:
        """Gives nothing if the job ends first, since its access goes with it."""
        if job.id not in self._keepers:
            await self.journal.durable()
        if not (latest := self._scheduler.jobs.get(job.id)) or latest.finished:
            return
        keeper = self._keeper_of(job)
        async with aclosing(self.runner(job.target_kind).capacities(keeper.spec, keeper.access)) as changes:
            async for machines in changes:
                yield machines

    async def _remove(self, job: Job, keeper: Keeper) -> None:
        await keeper.recorded()
        for number in range(1, job.attempts + 1):
            try:
                await self._attempt(job, number, keeper).remove()
            except Exception:
                log.exception("%s: what attempt %d left could not be removed", job.id, number)
        self._handle(messages.Removed(job.id))


async def _stop_once_recorded(attempt: LiveAttempt, keeper: Keeper) -> None:
    """So that a restart takes the driver's end for a preemption, and not for a failure."""
    await keeper.recorded()
    attempt.stop(None)

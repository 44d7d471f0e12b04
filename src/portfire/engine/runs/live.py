"""One unfinished run: submits its groups, and reads their runners' reports from their logs.

A job is committed together with the run that names it. Reports need not be saved as they come, since a
restarted server reads each unfinished job's log from its start.
"""

import asyncio
import logging
import os
import time
from contextlib import aclosing
from functools import cache, partial

from portfire.api import Cursor, Output, Submission
from portfire.driver.protocol import report_in
from portfire.engine import following
from portfire.engine.engine import Engine
from portfire.engine.runs import folders
from portfire.engine.waiting import within
from portfire.errors import InvalidInput, PortfireError
from portfire.scheduling.job import Job, job_id_for
from portfire.spec.masking import mask_known, mask_text, secrets_of
from portfire.store.database import StoreError
from portfire.store.runs import save_run
from portfire.workflows.blueprint import Group
from portfire.workflows.course import Course
from portfire.workflows.orders import job_for
from portfire.workflows.run import Launch

_MOST_JOBS = 64
_MOST_JOBS_HERE = max(2, os.cpu_count() or 1)
_LONGEST_NAP = 0.5
_LONGEST_REPORT = 1 << 16

log = logging.getLogger(__name__)


class LiveRun:
    def __init__(self, engine: Engine, course: Course, access: list[bytes]) -> None:
        self.run = course.run
        self.next_change = asyncio.Event()
        self._engine = engine
        self._course = course
        self._access = access
        self._folder = engine.home.run_folder(self.run.id)
        self._news = asyncio.Event()
        self._jobs: dict[str, Job] = {}
        self._unread = {launch.job for launch in self.run.live}
        self.caught_up = asyncio.Event()
        """Is set once the reports from before a restart have been read."""

    def save(self) -> None:
        save_run(self._engine.journal.batch, self.run, self._access)

    def announce(self) -> None:
        changed, self.next_change = self.next_change, asyncio.Event()
        changed.set()

    async def see_through(self) -> None:
        """Returns when the run's end is durable."""
        async with asyncio.TaskGroup() as tasks:
            started = self.run.live
            stored: object = None
            if self.run.unwanted:
                await self.kill()
            while True:
                self._news.clear()
                now = time.time()
                started += self._launch_ready(now)
                over = self._course.conclude(now)
                if started or stored != (stored := (self.run.state, len(self.run.live))):
                    self.save()
                    await self._engine.journal.durable()
                if over:
                    return
                while started:
                    tasks.create_task(self._follow(started.pop()))
                self.announce()
                if not self._unread:
                    self.caught_up.set()
                await within(_LONGEST_NAP if now < self.run.not_before else None, self._news)

    async def kill(self) -> None:
        self.run.unwanted = True
        self.save()
        self._news.set()
        await asyncio.gather(*(self._engine.kill(launch.job, None) for launch in self.run.live))
        await self._engine.journal.durable()

    async def tidy(self) -> None:
        if self.run.state == "succeeded":
            await asyncio.to_thread(folders.tidy, self._folder)

    def _launch_ready(self, now: float) -> list[Launch]:
        bases, live = self._course.blueprint.bases, self.run.live
        started: list[Launch] = []
        here = sum(bases[launch.base].here for launch in live)
        for group in self._course.ready(now):
            is_here = bases[group.steps[0].base].here
            if len(live) + len(started) >= _MOST_JOBS or (is_here and here >= _MOST_JOBS_HERE):
                continue
            try:
                started.append(self._launch(group))
                here += is_here
            except (InvalidInput, OSError) as error:
                secrets = {*secrets_of(bases[group.steps[0].base].spec, {}), *self._course.blueprint.secrets}
                self._course.refused(group, mask_text(mask_known(str(error), secrets)))
                self._news.set()
        return started

    def _launch(self, group: Group) -> Launch:
        run, blueprint, index = self.run, self._course.blueprint, group.steps[0].base
        base = blueprint.bases[index]
        if base.here and os.path.isabs(run.facts.scratch):
            try:
                os.makedirs(run.facts.scratch, exist_ok=True)
            except OSError as error:
                raise InvalidInput(f"{blueprint.file}: scratch: {error.filename}: {error.strerror}") from None
        job = job_for(run, blueprint, group, str(self._folder / "ledger"))
        job_id = job_id_for(f"{run.id}/{len(run.launches)}")
        self._engine.accept(
            job_id, Submission(base.target, base.target_kind, job.spec, self._access[index]), run.user
        )
        launch = Launch(job_id, index, [step.name for step in group.steps], job.plain, job.ledger)
        self._course.launched(launch, group)
        return launch

    async def _follow(self, launch: Launch) -> None:
        try:
            if not launch.plain:
                await self._read_reports(launch)
                return
        except StoreError:
            raise
        except (PortfireError, OSError) as error:
            if isinstance(error, OSError) and not self.run.unwanted:  # it may pass, and then they are read
                raise
            log.warning("%s: the reports of job %s are lost: %s", self.run.id, launch.job, error)
        async with aclosing(following.changes(self._engine, launch.job)) as changes:
            async for job in changes:
                self._job_changed(launch, job)

    def _job_changed(self, launch: Launch, job: Job) -> None:
        if self._jobs.get(job.id) is job:  # only a heartbeat
            return
        self._jobs[job.id] = job
        self._course.job_changed(launch, job, time.time())
        if job.finished:
            del self._jobs[job.id]
        self._unread.discard(job.id)
        self._news.set()

    async def _read_reports(self, launch: Launch) -> None:
        rest, secrets = b"", cache(partial(self._secrets, launch))
        here = self._course.blueprint.bases[launch.base].here
        items = following.log_and_changes(self._engine, launch.job, Cursor(1), ["stdout"], promptly=here)
        async with aclosing(items):
            async for item in items:
                if not isinstance(item, Output):
                    self._job_changed(launch, item)
                else:
                    *lines, rest = (rest + item.data).split(b"\n")
                    rest = rest[:_LONGEST_REPORT]
                    for report in filter(None, map(report_in, lines)):
                        if message := report.get("message"):
                            report["message"] = mask_text(mask_known(message, secrets()))
                        self._course.reported(launch, report)
                        self._news.set()

    def _secrets(self, launch: Launch) -> set[str]:
        store = self._engine.store
        environment = self._engine.environment(store.job(launch.job), self._access[launch.base])
        return set(secrets_of(store.spec(launch.job), environment))

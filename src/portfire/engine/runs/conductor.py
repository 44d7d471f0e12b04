"""Starts, resumes, ends, retries and cleans runs."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from portfire.engine.engine import Engine
from portfire.engine.waiting import within
from portfire.errors import InvalidInput, NoSuchRun
from portfire.scheduling.job import RUN_PREFIX, State, job_id_for
from portfire.spec.installation import own_user
from portfire.store.runs import StoredRuns, save_blueprint, save_run
from portfire.store.timings import step_seconds
from portfire.workflows.blueprint import Blueprint, Facts
from portfire.workflows.messages import Clean, Cleaned
from portfire.workflows.run import Run

if TYPE_CHECKING:
    from portfire.engine.runs.live import LiveRun
    from portfire.workflows.course import Course

_CATCHING_UP = 2.0
_PAUSE_AFTER_FAULT = 16

log = logging.getLogger(__name__)


def run_id_for(key: str) -> str:
    return RUN_PREFIX + job_id_for(key)


class Conductor:
    """What only runs need is imported with the first of them, since most servers never see one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.stored = StoredRuns(engine.store)
        self._live: dict[str, LiveRun] = {}
        self._taken_on: asyncio.Queue[LiveRun] = asyncio.Queue()
        self._reviving_or_cleaning = asyncio.Lock()
        self._listeners: list[Callable[[Run], object]] = []
        for run in self.stored.unfinished():
            self._take_on(self._course(run, self.stored.blueprint(run.blueprint)), self.stored.access(run.id))
        self._adopted = list(self._live.values())

    @property
    def unfinished(self) -> list[Run]:
        """A run counts until its end is durable."""
        return [live.run for live in self._live.values()]

    def on_end(self, listener: Callable[[Run], object]) -> None:
        self._listeners.append(listener)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._see_through(await self._taken_on.get()))

    async def start(
        self, key: str, blueprint: Blueprint, access: list[bytes], facts: Facts, trigger: str | None = None
    ) -> Run:
        """Starts nothing if that key has been used. Raises InvalidInput for a fact that is missing."""
        from portfire.engine.runs.folders import readable
        from portfire.workflows.course import fresh_steps

        if not (run := self.find(run_id := run_id_for(key))):
            folder = self._engine.home.run_folder(run_id)
            if not trigger and facts.file and facts.file.startswith("/"):  # a URI may be meant as a pattern
                facts = replace(facts, file=readable(facts.file, blueprint, folder))
            root = blueprint.scratch and blueprint.scratch.rstrip("/")
            scratch = f"{root}/{run_id}" if root else str(folder / "scratch")
            moment = facts.time or datetime.now(UTC).isoformat(timespec="seconds")
            run = Run(
                id=run_id,
                workflow=blueprint.name,
                blueprint="",
                facts=replace(facts, run=run_id, scratch=scratch, time=moment),
                trigger=trigger,
                user=own_user(),
                submitted_at=time.time(),
                steps=fresh_steps(blueprint),
            )
            self._begin(self._course(run, blueprint), blueprint, access)
        await self._engine.journal.durable()
        return run

    async def retry(
        self, run_id: str, after: int, blueprint: Blueprint, access: list[bytes], again: Sequence[str]
    ) -> Run:
        """`after` is how many retries the caller knows of, so that a repeated request does nothing more."""
        if self.get(run_id).finished and (ending := self.next_change(run_id)):
            await ending.wait()
        async with self._reviving_or_cleaning:
            if (run := self.get(run_id)).retries <= after:
                self._check_retry(run, blueprint)
                course = self._course(run, blueprint)
                course.retry(again)
                self._begin(course, blueprint, access)
            await self._engine.journal.durable()
        return run

    async def clean(self, wanted: Clean) -> list[Cleaned]:
        """Removes the folders of failed and killed runs, once it is on record that none can be retried."""
        from portfire.engine.runs.folders import remove

        home, journal = self._engine.home, self._engine.journal
        async with self._reviving_or_cleaning:
            runs = await asyncio.to_thread(self._with_folders, wanted, set(self._live))
            for run in () if wanted.dry_run else runs:
                save_run(journal.batch, replace(run, cleaned=True), [])
            await journal.durable()
        return [
            Cleaned(
                run.id, run.workflow, await asyncio.to_thread(remove, home.run_folder(run.id), wanted.dry_run)
            )
            for run in runs
        ]

    async def kill(self, run_id: str) -> Run:
        if live := self._live.get(run_id):
            await live.kill()
        return self.get(run_id)

    async def catch_up(self) -> None:
        """Gives the runs that went on with no server a moment to be brought up to date."""
        behind, self._adopted = self._adopted, []
        # One that has been launched since may not be stored yet.
        jobs = [self._engine.store.find(launch.job) for live in behind for launch in live.run.live]
        await self._engine.catch_up(filter(None, jobs))
        await asyncio.gather(*(within(_CATCHING_UP, live.caught_up) for live in behind))

    def find(self, run_id: str) -> Run | None:
        live = self._live.get(run_id)
        return live.run if live else self.stored.find(run_id)

    def get(self, run_id: str) -> Run:
        if not (run := self.find(run_id)):
            raise NoSuchRun(run_id)
        return run

    def next_change(self, run_id: str) -> asyncio.Event | None:
        """None once the run has ended."""
        live = self._live.get(run_id)
        return live.next_change if live else None

    def newest(self, limit: int, workflow: str | None, states: Sequence[State]) -> list[Run]:
        stored = self.stored.newest(limit, workflow, states)
        return [self._live[run.id].run if run.id in self._live else run for run in stored]

    def _check_retry(self, run: Run, blueprint: Blueprint) -> None:
        if run.id in self._live:
            raise InvalidInput(f"{run.id} is still {run.state}; kill it before you retry it")
        if run.state == "succeeded":
            raise InvalidInput(f"{run.id} has succeeded; run the workflow again if it is to run twice")
        if run.cleaned:
            raise InvalidInput(f"{run.id} has been cleaned of what a retry needs; start a new run")
        if blueprint.scratch != self.stored.blueprint(run.blueprint).scratch:
            raise InvalidInput(
                f"{blueprint.file}: scratch has changed, but {run.id} must keep its own;"
                " put it back, or start a new run"
            )

    def _with_folders(self, wanted: Clean, live: set[str]) -> list[Run]:
        """Oldest first. It may block."""
        names = {path.name for path in self._engine.home.runs.glob(f"{RUN_PREFIX}*")} - live
        latest = time.time() - wanted.older_than
        runs = (
            run
            for run in filter(None, map(self.stored.find, names))
            if run.state in ("failed", "killed") and wanted.name in (None, run.id, run.workflow)
        )
        return sorted(
            (run for run in runs if (run.ended_at or 0) <= latest), key=lambda run: run.submitted_at
        )

    def _course(self, run: Run, blueprint: Blueprint) -> "Course":
        from portfire.workflows.course import Course
        from portfire.workflows.facts import filled

        return Course(
            run, filled(blueprint, run.facts), step_seconds(self._engine.home.database, run.workflow)
        )

    def _begin(self, course: "Course", blueprint: Blueprint, access: list[bytes]) -> None:
        if len(access) != len(blueprint.bases):
            raise InvalidInput("a run needs one access for each of its bases")
        course.run.blueprint = save_blueprint(self._engine.journal.batch, blueprint)
        self._take_on(course, access).save()

    def _take_on(self, course: "Course", access: list[bytes]) -> "LiveRun":
        from portfire.engine.runs.live import LiveRun

        live = self._live[course.run.id] = LiveRun(self._engine, course, access)
        self._taken_on.put_nowait(live)
        return live

    async def _see_through(self, live: "LiveRun") -> None:
        while not await _without_fault(live):
            await asyncio.sleep(_PAUSE_AFTER_FAULT)
        del self._live[live.run.id]
        live.announce()
        live.caught_up.set()
        for listener in self._listeners:
            listener(live.run)
        await live.tidy()


async def _without_fault(live: "LiveRun") -> bool:
    """A fault in following one run, such as too many open files, must not end the server."""
    try:
        await live.see_through()
    except Exception as fault:
        log.exception("%s: could not be followed", live.run.id)
        live.run.reason = f"Portfire could not follow it: {type(fault).__name__}; see the server's log"
        return False
    return True

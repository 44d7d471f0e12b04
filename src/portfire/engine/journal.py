"""Group commit: changes made while one transaction is being written all go into the next.

Of jobs whose record is kept elsewhere, the store is only an index. Nothing waits for their changes to be
written, so these are gathered for a while, and most are replaced before they cost anything.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from portfire.engine.waiting import within
from portfire.scheduling.job import Job
from portfire.store.store import Batch, Store

INDEX_LAG = 0.5


class _Entry:
    def __init__(self) -> None:
        self.batch = Batch()
        self.then: list[Callable[[], object]] = []
        self.written: list[Callable[[], object]] = []
        self.due = False
        self.timer: asyncio.TimerHandle | None = None


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open = _Entry()
        self._writing = _Entry()
        self._wanted = asyncio.Event()

    @property
    def batch(self) -> Batch:
        """Where to put changes. They are written once `then`, `once_written` or `durable` has been called."""
        return self._open.batch

    def then(self, action: Callable[[], object]) -> None:
        """Runs `action` when all changes so far are durable. Actions run in the order given."""
        self.soon(action)
        self._hurry()

    def soon(self, action: Callable[[], object]) -> None:
        """Runs `action` in its turn among those of `then`, but has nothing written for its sake."""
        self._open.then.append(action)
        self._wanted.set()

    def once_written(self, action: Callable[[], object]) -> None:
        """Runs `action` when all changes so far are durable, which may be left for `INDEX_LAG` seconds."""
        entry = self._open
        entry.written.append(action)
        entry.timer = entry.timer or asyncio.get_running_loop().call_later(INDEX_LAG, self._hurry)

    async def durable(self) -> None:
        done = asyncio.Event()
        self.then(done.set)
        await done.wait()

    def latest(self, job_id: str) -> Job | None:
        """The job as last saved, durable or not."""
        unwritten = self._open.batch.jobs.get(job_id) or self._writing.batch.jobs.get(job_id)
        return unwritten or self._store.find(job_id)

    async def run(self) -> NoReturn:
        """Ends only by a failure to write, after which memory is ahead of the disk and must be dropped."""
        loop = asyncio.get_running_loop()
        # A thread of its own, so that slow name lookups or file copies never hold up a commit.
        with ThreadPoolExecutor(1) as thread:
            erased = True  # the last server may have died before it scrubbed
            while True:
                if erased and not await within(0.05, self._wanted):
                    await loop.run_in_executor(thread, self._store.scrub)
                    erased = False
                await self._wanted.wait()
                self._wanted.clear()
                entry = self._open
                actions, entry.then = entry.then, []
                if entry.due:
                    if entry.timer:
                        entry.timer.cancel()
                    self._writing, self._open = entry, _Entry()
                    await loop.run_in_executor(thread, self._store.commit, entry.batch)
                    self._writing = _Entry()
                    erased = erased or entry.batch.erases or bool(entry.batch.retired)
                    actions += entry.written
                for action in actions:
                    action()

    def _hurry(self) -> None:
        self._open.due = True
        self._wanted.set()

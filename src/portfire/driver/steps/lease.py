"""What one try of a step has in the shared application, which the runner takes back however the try ends."""

from __future__ import annotations

import time
import uuid
from typing import Any

from portfire.driver.references import take_over
from portfire.driver.steps.application import Application

_PATIENCE = 30
_BEFORE_INTERRUPTING = 0.5


class Lease:
    def __init__(self, application: Application) -> None:
        self._application = application
        self.tag = f"portfire-{uuid.uuid4().hex}"
        """Each of its Spark jobs has it."""
        self._threads: list[Any] = []
        self._states: list[Any] = []
        self._marks: list[str] = []

    def add_thread(self, key: str) -> None:
        if len(self._threads) % 64 == 63:
            self._threads = [thread for thread in self._threads if thread.isAlive()]
        self._threads.append(take_over(key, self._application.jvm))

    def add_state(self, key: str) -> None:
        """A session's SharedState, which holds its cache and its streams."""
        self._states.append(take_over(key, self._application.jvm))
        self._application.drop_second_listener(self._states[-1])

    def mark_workers(self) -> str:
        self._marks.append(self._application.workers.mark())
        return self._marks[-1]

    def release(self, orderly: bool = True) -> None:
        """Does for the step what stopping its own context would."""
        self._cancel_jobs()
        while self._states:
            state = self._states.pop()
            queries = state.activeStreamingQueries()
            for query in list(filter(None, map(queries.get, list(queries)))):
                query.sparkSession().conf().set("spark.sql.streaming.stopTimeout", f"{_PATIENCE}s")
                query.stop()
            state.cacheManager().clearCache()
        while self._marks:
            self._application.workers.free(self._marks.pop(), orderly)

    def end(self, orderly: bool) -> None:
        """Returns once the JVM has stopped working for the step, whose process is gone.

        A thread that was serving one of its calls carries on, and may start further jobs.
        """
        began = time.monotonic()
        while self._threads and time.monotonic() - began < _PATIENCE:
            self._cancel_jobs()
            self._threads[-1].join(50)
            if not self._threads[-1].isAlive():
                self._threads.pop()
            elif time.monotonic() - began > _BEFORE_INTERRUPTING:
                self._threads[-1].interrupt()
        self.release(orderly)
        if self._threads:
            raise TimeoutError("the JVM is still working on one of its calls")

    def _cancel_jobs(self) -> None:
        self._application.scala.cancelJobsWithTag(self.tag)

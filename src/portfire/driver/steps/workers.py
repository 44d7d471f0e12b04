"""Keeps the Python workers of steps apart, and frees them.

Spark has a daemon for each environment, forks workers from it, and reuses them. So each step that needs
workers is given a mark to put in theirs. A daemon runs none of a step's code and is slow to start, so where
its workers can be ended, a later step gets the same mark.
"""

from __future__ import annotations

import os
import signal
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator

from portfire.driver.references import private_field

VARIABLE = "PORTFIRE_WORKERS"


class Workers:
    def __init__(self, context: Any) -> None:
        self._context = context
        self._is_local = context._jsc.sc().isLocal()
        self._lock = threading.Lock()
        self._free: list[str] = []
        self._spent: list[str] = []

    def mark(self) -> str:
        with self._lock:
            mark = self._free.pop() if self._free else None
        # Once more, for a task that was still running when its step ended.
        return mark if mark and self._end_idle(mark) else uuid.uuid4().hex

    def free(self, mark: str, orderly: bool) -> None:
        """`orderly`: none of the step's tasks was cut off."""
        if not self._is_local:
            self._spent.append(mark)
            threading.Thread(target=self._end_on_executors, daemon=True).start()
        elif orderly and self._end_idle(mark):
            with self._lock:
                self._free.append(mark)
        else:
            self._each(mark, "stop")

    def _end_on_executors(self) -> None:
        """Spark spreads tasks over the executors that have room. One that is missed is caught next time."""
        settings = {f"{VARIABLE}={mark}".encode() for mark in self._spent}

        def end_marked(_: object) -> None:
            for environment in Path("/proc").glob("[0-9]*/environ"):
                with suppress(OSError):
                    if settings.intersection(environment.read_bytes().split(b"\0")):
                        os.kill(int(environment.parent.name), signal.SIGKILL)

        with suppress(Exception):  # they end with their executors in any case
            executors = self._context._jsc.sc().getExecutorIds().size()
            if executors:
                self._context.setJobDescription("Ending the Python workers of finished steps")
                self._context.parallelize([], executors).foreachPartition(end_marked)

    def _end_idle(self, mark: str) -> bool:
        return self._each(mark, "cleanupIdleWorkers")

    def _each(self, mark: str, action: str) -> bool:
        """Whether it was done. These are Spark's private parts, and other steps may be changing the map."""
        from py4j.protocol import Py4JError

        try:
            for factory in self._factories(mark):
                methods = factory.getClass().getDeclaredMethods()
                method = next(each for each in methods if each.getName().rpartition("$$")[2] == action)
                method.setAccessible(True)
                method.invoke(factory, self._context._gateway.new_array(self._context._jvm.Object, 0))
        except (Py4JError, StopIteration):
            return False
        return True

    def _factories(self, mark: str) -> Iterator[Any]:
        env = self._context._jsc.sc().env()
        entries = private_field(env, "pythonWorkers", "org.apache.spark.SparkEnv").toList().iterator()
        while entries.hasNext():
            entry = entries.next()
            if mark in entry._1().toString():
                yield entry._2()

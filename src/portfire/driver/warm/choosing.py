"""Finds a job its engine: an idle one, one that is worth a short wait, or a new one."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import contextmanager, suppress
from typing import Iterator

from portfire.driver.warm import keeper
from portfire.driver.warm.folder import LEAVE, LIFE, TURN, EngineFolder, folders_in
from portfire.driver.warm.messages import Plan

_LONGEST_WAIT = 120
_LONG_TURN = 30
"""Nobody waits for a job that has run this long, or whose forerunner did."""
_SAMPLE_SECONDS = 1.5
_CORES_TO_START = 1.5
"""What a JVM keeps busy as it starts."""


class Cold(Exception):
    """The job must start cold, and none of its code has run. Says why."""


def choose(plan: Plan, become: keeper.Become) -> tuple[EngineFolder, int, bool]:
    """An engine, the lock on its turn, and whether it is new."""
    os.makedirs(plan["root"], 0o700, exist_ok=True)
    patience = _Patience()
    while True:
        with _alone(plan["root"]):
            engines = _serving(plan["root"])
            fitting = [engine for engine in engines if engine.key == plan["key"]]
            for engine in sorted(fitting, key=lambda each: -each.about().get("jobs", 0)):
                if (turn := _try_turn(engine)) is not None:
                    return engine, turn, False
            starting = sum(map(_is_starting, engines))
            if not (plan["may_wait"] and any(map(_ends_soon, fitting)) and patience.lasts(starting)):
                _make_room(engines, plan["most_engines"])
                return (*keeper.start(plan, become), True)
        time.sleep(0.02)


class _Patience:
    """Another JVM helps only if there are cores to spare for it."""

    def __init__(self) -> None:
        self._since = self._sampled_at = time.monotonic()
        self._idle: float | None = None

    def lasts(self, starting: int) -> bool:
        """`starting` engines have a claim on cores that may have been idle until now."""
        now = time.monotonic()
        needed = (1 + starting) * min(_CORES_TO_START, 0.75 * (os.cpu_count() or 1))
        if self._idle is None:
            self._idle = _idle_core_seconds()
        elif now - self._sampled_at > _SAMPLE_SECONDS:
            idle = _idle_core_seconds()
            if idle - self._idle >= needed * (now - self._sampled_at):
                return False
            self._idle, self._sampled_at = idle, now
        return now - self._since < _LONGEST_WAIT


def _idle_core_seconds() -> float:
    try:
        with open("/proc/stat") as table:
            return int(table.readline().split()[4]) / os.sysconf("SC_CLK_TCK")
    except OSError:  # where that cannot be told, cores count as spare
        return (os.cpu_count() or 1) * time.monotonic()


@contextmanager
def _alone(root: str) -> Iterator[None]:
    descriptor = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a new keeper may not have closed its copy yet
        os.close(descriptor)


def _serving(root: str) -> list[EngineFolder]:
    serving = []
    for engine in folders_in(root):
        if not engine.is_locked(LIFE):  # its keeper was killed, or the machine restarted
            keeper.remove(engine)
        elif not engine.has(LEAVE):
            serving.append(engine)
    return serving


def _try_turn(engine: EngineFolder) -> int | None:
    with suppress(FileNotFoundError):
        return engine.try_lock(TURN)
    return None


def _is_starting(engine: EngineFolder) -> bool:
    """One that declined the job that started it has had none, but is idle."""
    return not engine.about().get("jobs") and engine.is_locked(TURN)


def _ends_soon(engine: EngineFolder) -> bool:
    about, now = engine.about(), time.time()
    return bool(max(now - about.get("used", now), about.get("seconds", 0)) < _LONG_TURN)


def _make_room(engines: list[EngineFolder], most: int) -> None:
    excess = len(engines) + 1 - most
    for engine in sorted(engines, key=lambda each: each.about().get("used", 0)):
        if excess > 0 and not engine.is_locked(TURN):
            engine.dismiss()
            excess -= 1
    if excess > 0:
        raise Cold("every engine is busy")

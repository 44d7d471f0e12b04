"""How long a server stays: until it is stopped, or if it is a private one, until it is idle or outdated."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import portfire
from portfire.api import ServerStatus
from portfire.engine.engine import Engine
from portfire.engine.waiting import within


class Tenure:
    def __init__(self, engine: Engine, idle_seconds: float | None) -> None:
        """A server with `idle_seconds` is a private one."""
        self.active_triggers: Callable[[], int] = lambda: 0
        self.duties: list[Callable[[], bool]] = [lambda: engine.busy, lambda: self.active_triggers() > 0]
        """A private server stays while any of these holds."""
        self._engine = engine
        self._idle_seconds = idle_seconds
        self._over = asyncio.Event()
        self._requests = 0
        self._last_used = time.monotonic()
        self._code = _identity(portfire.__file__)
        self._lock = _inode(engine.home.lock)

    def status(self) -> ServerStatus:
        unfinished = sum(not job.finished for job in self._engine.active_jobs)
        return ServerStatus(os.getpid(), self._idle_seconds is not None, unfinished, self.active_triggers())

    def end(self) -> None:
        self._over.set()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1
            self._last_used = time.monotonic()

    def gives_way_to(self, client_version: str | None) -> bool:
        """Ends a private server if the client is newer, or its own files have been replaced."""
        if self._idle_seconds is None or client_version is None:
            return False
        newer = _numbers(client_version) > _numbers(portfire.__version__)
        if outdated := newer or _identity(portfire.__file__) != self._code:
            self.end()
        return outdated

    async def until_over(self) -> None:
        while not await within(1, self._over):
            if self._requests or any(duty() for duty in self.duties):
                self._last_used = time.monotonic()
            idle = self._idle_seconds is not None and time.monotonic() - self._last_used > self._idle_seconds
            # With its lock file deleted, nothing keeps a second server from starting.
            if idle or _inode(self._engine.home.lock) != self._lock:
                return


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]{1,9}", version)[:3]]


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _inode(path: os.PathLike[str]) -> int | None:
    identity = _identity(os.fspath(path))
    return identity[0] if identity else None

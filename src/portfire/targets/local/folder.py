"""The server's side of an attempt's folder, whose protocol `supervisor` describes."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from portfire.targets.local import supervisor
from portfire.targets.local.spares import Spares

T = TypeVar("T")


class Started(msgspec.Struct):
    at: float
    group: int
    session: int


class Ended(msgspec.Struct):
    at: float
    code: int
    """Negative for a signal."""
    stopped: bool
    refusal: str
    """Why spark-submit could not be run at all."""


class Warmth(msgspec.Struct):
    how: str
    group: int | None = None
    """That of its Python, if it is on an engine."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.properties = path / supervisor.PROPERTIES

    def started(self) -> Started | None:
        return self._read(supervisor.STARTED, Started)

    def ended(self) -> Ended | None:
        return self._read(supervisor.ENDED, Ended)

    def warmth(self) -> Warmth | None:
        try:
            return self._read(supervisor.WARMTH, Warmth)
        except msgspec.DecodeError:  # it is not synced, so a restart of the machine can leave it empty
            return None

    def mark(self, name: str) -> None:
        # A full disk must not keep a job from being killed.
        with suppress(OSError):
            (self.path / name).touch(0o600)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def in_use(self) -> bool:
        """Whether the supervisor or spark-submit lives. Once not, the records are final."""
        try:
            with self._lock(0) as lock:
                return lock is None
        except FileNotFoundError:
            return False

    def launch(self, launch: supervisor.Launch, spares: Spares) -> bool:
        """Starts a supervisor, unless one lives or has started the job. May block for Python's start-up."""
        with self._lock(os.O_CREAT) as lock:
            if lock is None or self.has(supervisor.STARTED):
                return False
            appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with self._open("stdout", appending) as stdout, self._open("stderr", appending) as stderr:
                spares.take().begin(launch, self.path, [lock, stdout, stderr])
            return True

    @contextmanager
    def bell(self) -> Iterator[int]:
        """A descriptor that becomes readable when a record is written."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.mkfifo(self.path / supervisor.BELL, 0o600)
        with self._open(supervisor.BELL, os.O_RDWR | os.O_NONBLOCK) as bell:
            yield bell

    @contextmanager
    def _lock(self, flags: int) -> Iterator[int | None]:
        with self._open(supervisor.LOCK, os.O_RDWR | flags) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield lock

    @contextmanager
    def _open(self, name: str, flags: int) -> Iterator[int]:
        descriptor = os.open(self.path / name, flags, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _read(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode((self.path / name).read_bytes(), type=kind)
        except FileNotFoundError:
            return None

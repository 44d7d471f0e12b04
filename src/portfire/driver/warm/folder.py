"""An engine's folder, through which its processes and Portfire's commands find each other."""

from __future__ import annotations

import fcntl
import json
import os
import socket
from contextlib import contextmanager, suppress
from typing import Any, Iterator

LIFE = "life"
"""Locked for as long as the keeper lives."""
TURN = "turn"
"""Locked by the attendant of the job that has the engine."""
LEAVE = "leave"
"""Once this exists, the engine takes no further job."""
EXIT = "exit"
"""Empty until it holds the JVM's exit code."""
ABOUT = "about"
SOCKET = "socket"
PROPERTIES = "spark.properties"
LOGS = ("stdout", "stderr")
"""What the JVM has printed since the current job began."""


class EngineFolder:
    """Its name is the engine's key, a dash and the engine's id."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.key, _, self.id = os.path.basename(path).partition("-")

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        return os.open(self.file(name), flags, 0o600)

    def has(self, name: str) -> bool:
        return os.path.exists(self.file(name))

    def append(self, name: str, data: bytes = b"") -> None:
        with open(self.open(name, os.O_WRONLY | os.O_APPEND | os.O_CREAT), "wb") as file:
            file.write(data)

    def read(self, name: str, start: int = 0) -> bytes:
        with suppress(FileNotFoundError), open(self.file(name), "rb") as file:
            file.seek(start)
            return file.read()
        return b""

    def take(self, name: str) -> bool:
        """Removes a file. Of several processes, one succeeds."""
        try:
            os.unlink(self.file(name))
        except FileNotFoundError:
            return False
        return True

    def try_lock(self, name: str, kind: int = fcntl.LOCK_EX) -> int | None:
        descriptor = self.open(name)
        if locked(descriptor, kind):
            return descriptor
        os.close(descriptor)
        return None

    def is_locked(self, name: str) -> bool:
        try:
            descriptor = self.try_lock(name, fcntl.LOCK_SH)
        except (FileNotFoundError, NotADirectoryError):
            return False
        if descriptor is not None:
            os.close(descriptor)
        return descriptor is None

    def about(self) -> dict[str, Any]:
        return dict(json.loads(self.read(ABOUT) or "{}"))

    def describe(self, **facts: object) -> None:
        self.append(draft := f"{ABOUT}.{os.getpid()}", json.dumps({**self.about(), **facts}).encode())
        os.rename(self.file(draft), self.file(ABOUT))

    def dismiss(self) -> None:
        """Has the engine leave: at once, or after the job that it is running."""
        with suppress(OSError):
            self.append(LEAVE)
            self.connect().close()

    def listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        with self._inside():
            listener.bind(SOCKET)
        listener.listen(16)
        return listener

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(1)
        try:
            with self._inside():
                connection.connect(SOCKET)
        except OSError:
            connection.close()
            raise
        connection.settimeout(None)
        return connection

    @contextmanager
    def _inside(self) -> Iterator[None]:
        """The full path may be too long for a socket's address."""
        before = os.open(".", os.O_RDONLY)
        try:
            os.chdir(self.path)
            yield
        finally:
            os.fchdir(before)
            os.close(before)


def folders_in(root: str) -> list[EngineFolder]:
    try:
        return [EngineFolder(os.path.join(root, name)) for name in sorted(os.listdir(root)) if "-" in name]
    except FileNotFoundError:
        return []


def engines_in(root: str) -> list[EngineFolder]:
    return [engine for engine in folders_in(root) if engine.is_locked(LIFE)]


def locked(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    """Takes the lock, if it is free."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

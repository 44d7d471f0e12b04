"""Supervisors that have not been given a job yet. Python's start-up is a tenth of a warm job's time."""

import marshal
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from portfire.targets.local import supervisor


class Recruit:
    """It leaves if the server does."""

    def __init__(self, *options: str) -> None:
        self._connection, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-IS", supervisor.__file__, *options]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), cwd="/", start_new_session=True)

    @property
    def lives(self) -> bool:
        return self._process.poll() is None

    def begin(self, launch: supervisor.Launch, folder: Path, descriptors: list[int]) -> None:
        """Returns once it has forked. The descriptors are the lock and the two logs."""
        with suppress(ConnectionError), self._connection:
            socket.send_fds(self._connection, [b"."], descriptors)
            self._connection.sendall(marshal.dumps((os.fsencode(folder.absolute()), dict(launch))))
        self._process.wait()

    def dismiss(self) -> None:
        self._connection.close()
        self._process.wait()


class Spares:
    """Keeps one. `take` may be called from any thread."""

    def __init__(self) -> None:
        self._waiting: list[Recruit] = []

    def take(self) -> Recruit:
        with suppress(IndexError):
            if (recruit := self._waiting.pop()).lives:
                return recruit
            recruit.dismiss()
        return Recruit()

    def replenish(self) -> None:
        if not self._waiting:
            with suppress(OSError):
                self._waiting.append(Recruit(supervisor.SPARE))

    def close(self) -> None:
        with suppress(IndexError):
            self._waiting.pop().dismiss()

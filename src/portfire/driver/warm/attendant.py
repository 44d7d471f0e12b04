"""Takes spark-submit's place for a job on an engine: it has the job's output, signals and exit code."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import socket
import time
from contextlib import ExitStack, suppress
from typing import Callable

from portfire.driver.warm import choosing, keeper
from portfire.driver.warm.choosing import Cold
from portfire.driver.warm.folder import EXIT, LEAVE, LIFE, LOGS, EngineFolder, locked
from portfire.driver.warm.messages import Plan, receive, send, write_all

_PASSED_ON = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_TRIES = 3
_GREETING_SECONDS = 60
_POLL_SECONDS = 0.05
_PIECE_BYTES = 1 << 16


def attend(plan: Plan, become: keeper.Become, record: Callable[..., None]) -> int:
    """Runs the job, and returns the code that spark-submit would end with: negative for a signal.

    Raises `Cold` only if none of the job's code has run. `record` is told how and where it runs.
    """
    for _ in range(_TRIES):
        with ExitStack() as held:
            try:
                engine, turn, is_new = choosing.choose(plan, become)
                held.callback(os.close, turn)
                visit = _Visit.begin(engine, is_new, held)
                if visit:
                    signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
                    held.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, _PASSED_ON)
            except OSError as error:
                raise Cold(f"no engine could be started: {error}") from None
            if visit and visit.hand_over(plan):
                return visit.follow(record)
            engine.dismiss()
            if is_new:
                raise Cold("its engine ended before it was ready")
    raise Cold("its engines kept leaving")


class _Visit:
    def __init__(self, engine: EngineFolder, held: ExitStack) -> None:
        def opened(descriptor: int) -> int:
            held.callback(os.close, descriptor)
            return descriptor

        # The keeper removes the files, so they are opened while they are there.
        self._engine = engine
        self._life, self._exit = opened(engine.open(LIFE)), opened(engine.open(EXIT))
        self._logs = [opened(engine.open(name)) for name in LOGS]
        self._output, self._their_output = os.pipe()
        opened(self._output)
        self._connection: socket.socket
        self._accepted: dict[str, int] = {}
        self._signalled = False

    @classmethod
    def begin(cls, engine: EngineFolder, is_new: bool, held: ExitStack) -> _Visit | None:
        """Waits until the host is ready for a job. None if it never will be."""
        try:
            visit = cls(engine, held)
        except FileNotFoundError:
            return None
        while True:
            try:
                visit._connection = held.enter_context(engine.connect())
                break
            except OSError:
                if (engine.has(LEAVE) and not is_new) or visit._jvm_code() is not None:
                    return None
                time.sleep(0.01)
        if not select.select([visit._connection], [], [], _GREETING_SECONDS)[0]:
            os.killpg(engine.about()["pid"], signal.SIGKILL)
            return None
        return visit if receive(visit._connection) is not None else None

    def hand_over(self, plan: Plan) -> bool:
        with suppress(ConnectionError):
            send(self._connection, plan["job"], self._their_output)
        os.close(self._their_output)
        self._accepted = receive(self._connection) or {}
        if "declined" in self._accepted:
            raise Cold(self._accepted["declined"])
        return bool(self._accepted)

    def follow(self, record: Callable[..., None]) -> int:
        number, name = self._accepted["number"], self._engine.id
        how = f"warm, as job {number} of engine {name}" if number > 1 else f"cold, as job 1 of engine {name}"
        processes = {key: self._accepted[key] for key in ("group", "session")}
        record(how=how, **processes)
        for each in _PASSED_ON:
            signal.signal(each, self._pass_on)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _PASSED_ON)
        os.set_blocking(self._output, False)
        sources = [self._output, self._connection.fileno()]
        while (code := self._jvm_code()) is None:
            ready = select.select(sources, [], [], _POLL_SECONDS if len(sources) > 1 else 0.01)[0]
            if self._connection.fileno() in ready:
                sources.remove(self._connection.fileno())
                end = None if self._signalled else receive(self._connection)
                if end and "leaving" in end:
                    record(how=f"{how}, which then left, since {end['leaving']}", **processes)
                elif end:
                    if end["borrowed"]:
                        record(how=f"cold, since {end['borrowed']}", **processes)
                    self._finish(end["sizes"])
                    return int(end["code"])
            self._copy_logs()
            if self._output in ready and not self._copy_output():
                sources.remove(self._output)
        self._finish()
        return code

    def _pass_on(self, number: int, _: object) -> None:
        """As if the job's Python and its JVM were in this process's group."""
        self._signalled = True
        with suppress(OSError):
            self._engine.append(LEAVE)
        with suppress(OSError):
            if self._jvm_code() is None:
                os.kill(self._accepted["jvm"], number)
        with suppress(OSError):
            os.killpg(self._accepted["group"], number)

    def _jvm_code(self) -> int | None:
        """None while it lives. A host leaves when it finds its keeper gone."""
        kept = not locked(self._life, fcntl.LOCK_SH)
        if text := os.pread(self._exit, 16, 0):
            return int(text)
        return None if kept else -signal.SIGKILL

    def _finish(self, sizes: list[int] | None = None) -> None:
        self._copy_logs(sizes)
        # No more than a pipe can hold, since a process in the background may write for ever.
        for _ in range(16):
            if not self._copy_output():
                break

    def _copy_output(self) -> bool:
        try:
            data = os.read(self._output, _PIECE_BYTES)
        except BlockingIOError:
            return False
        _print(1, data)
        return bool(data)

    def _copy_logs(self, sizes: list[int] | None = None) -> None:
        for index, log in enumerate(self._logs):
            size = sizes[index] if sizes else os.fstat(log).st_size
            while (left := size - os.lseek(log, 0, os.SEEK_CUR)) > 0:
                if not (data := os.read(log, min(left, _PIECE_BYTES))):
                    break
                _print(index + 1, data)


def _print(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # a JVM, too, carries on when its log's disk is full
        write_all(descriptor, data)

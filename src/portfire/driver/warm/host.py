"""An engine's Python: takes jobs one at a time, and between them makes the JVM clean and ready, or leaves."""

from __future__ import annotations

import os
import select
import site
import socket
import sys
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from portfire.driver import scripts
from portfire.driver.warm import loans, notes, settings
from portfire.driver.warm.ahead import Ahead
from portfire.driver.warm.folder import LEAVE, LIFE, LOGS, PROPERTIES, TURN, EngineFolder
from portfire.driver.warm.jvm import Jvm
from portfire.driver.warm.messages import receive, send
from portfire.driver.warm.submitting import Submission
from portfire.driver.warm.turn import Turn

_MOST_JOBS = 200
_FAILURE = "failure.log"


def serve(engine: EngineFolder, idle_seconds: float) -> NoReturn:
    engine.take(PROPERTIES)
    host = None
    try:
        scripts.preload()
        host = _Host(engine, idle_seconds)
        host.serve()
    except Exception:
        # Not on standard output, which is a job's log.
        with suppress(OSError), open(os.path.join(os.path.dirname(engine.path), _FAILURE), "w") as log:
            traceback.print_exc(file=log)
    finally:
        with suppress(OSError):
            engine.append(LEAVE)
        os._exit(host.exit_code if host else 1)


class _Host:
    def __init__(self, engine: EngineFolder, idle_seconds: float) -> None:
        self.exit_code = 1
        """That of the job whose end is to be the JVM's too."""
        self._engine = engine
        self._idle_seconds = idle_seconds
        self._jvm = Jvm()
        self._loaded = {path: settings.stamp(path) for path in _loaded_files()}
        self._listener = engine.listen()
        self._jobs = 0
        self._ahead: Ahead | None = None
        self._forecast = _Forecast()
        engine.describe(folder=os.getcwd())

    def serve(self) -> None:
        while connection := self._next_caller():
            with connection:
                descriptors: list[int] = []
                with suppress(ConnectionError):
                    send(connection, "ready")
                if not (job := receive(connection, descriptors)):
                    continue
                if any(settings.stamp(path) != stamp for path, stamp in self._loaded.items()):
                    return
                submission = Submission(self._jvm, job)
                if obstacle := submission.obstacle():
                    os.close(descriptors[0])
                    send(connection, {"declined": obstacle})
                    continue
                if not self._run(submission, connection, descriptors[0]):
                    return
            if not self._make_ready():
                return

    def _next_caller(self) -> socket.socket | None:
        engine, deadline = self._engine, time.monotonic() + self._idle_seconds
        while engine.is_locked(LIFE):
            # The job that started the engine is owed its turn.
            owed = not self._jobs and engine.is_locked(TURN)
            if not owed and (engine.has(LEAVE) or time.monotonic() > deadline):
                break
            if self._is_called(within=1):
                connection = self._listener.accept()[0]
                if owed or not engine.has(LEAVE):
                    return connection
        return None

    def _is_called(self, within: float) -> bool:
        return bool(select.select([self._listener], [], [], within)[0])

    def _run(self, submission: Submission, connection: socket.socket, output: int) -> bool:
        """Whether the engine stays. If not, the job ends as under spark-submit: with its JVM."""
        engine, began = self._engine, time.time()
        self._jobs += 1
        for name in LOGS if self._jobs > 1 else ():
            os.truncate(engine.file(name), 0)
        engine.describe(jobs=self._jobs, job=submission.job["id"], used=began)
        submission.set_properties()
        turn = Turn(engine, self._jvm, self._ahead, connection, self._jobs)
        self.exit_code = turn.run(submission, output, self._listener)
        submission.clear_up()
        loans.settle(engine)
        noted = notes.collect(engine)
        if "spoiled" in noted or engine.has(LEAVE) or not self._jvm.comes_to_rest():
            return False
        if turn.left_processes() and "borrowed" not in noted:
            return False
        asked = noted.get("asked", [])
        if not all(map(settings.is_discreet, asked)):
            self._jvm.stop_context()
        sizes = [os.path.getsize(engine.file(name)) for name in LOGS]
        send(connection, {"code": self.exit_code, "sizes": sizes, "borrowed": noted.get("borrowed", [""])[0]})
        engine.describe(used=time.time(), seconds=time.time() - began if self._jobs > 1 else 0)
        receive(connection)  # until the attendant has gone, what the JVM prints could end up in the job's log
        if asked:
            self._forecast.learn(asked[0])
        return True

    def _make_ready(self) -> bool:
        if self._ahead and self._ahead.unclaimed:
            self._jvm.restore()
            return self._jobs < _MOST_JOBS
        self._ahead = None
        self._jvm.stop_context()
        self._jvm.restore()
        self._jvm.release_objects()
        if self._jobs >= _MOST_JOBS or not self._jvm.is_fit():
            return False
        expected = self._forecast.next()
        if expected and Ahead.can_be_made(expected) and not self._is_called(within=0):
            self._ahead = Ahead(self._jvm, self._engine, expected)
        return True


class _Forecast:
    """Expects what followed the last job's settings the time before, or else the same again."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}
        self._after: dict[frozenset[tuple[str, str]], dict[str, str]] = {}

    def learn(self, asked: dict[str, str]) -> None:
        self._after[frozenset(self._last.items())] = asked
        self._last = asked

    def next(self) -> dict[str, str]:
        return self._after.get(frozenset(self._last.items()), self._last)


def _loaded_files() -> set[str]:
    """What a new Python might load differently. Installing or removing a package changes its folder."""
    files = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    archives = [place for place in sys.path if os.path.isfile(place)]
    return {*filter(os.path.isfile, files), *folders, *archives, sys.executable}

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
from typing import Any, NamedTuple, NoReturn

from py4j.protocol import Py4JJavaError

from portfire.driver import scripts
from portfire.driver.warm import loans, notes, settings, workers
from portfire.driver.warm.ahead import Ahead
from portfire.driver.warm.folder import LEAVE, LIFE, LOGS, PROPERTIES, TURN, EngineFolder, engines_in
from portfire.driver.warm.jvm import Jvm
from portfire.driver.warm.messages import receive, send
from portfire.driver.warm.rehearsal import rehearse
from portfire.driver.warm.submitting import Submission
from portfire.driver.warm.turn import Turn

_MOST_JOBS = 200
_REHEARSALS = 10
_REHEARSAL_SECONDS = 1.2
_PAUSE_SECONDS = 0.3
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
        self._rehearsals = 0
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
        self.exit_code = 1  # should the host fail before the job has ended
        for name in LOGS if self._jobs > 1 else ():
            os.truncate(engine.file(name), 0)
        engine.describe(jobs=self._jobs, job=submission.job["id"], used=began)
        submission.set_properties()
        turn = Turn(engine, self._jvm, self._ahead, connection, self._jobs)
        self.exit_code = turn.run(submission, output, self._listener)
        submission.clear_up()
        loans.settle(engine)
        noted = notes.collect(engine)
        if reason := self._why_leave(turn, noted):
            send(connection, {"leaving": reason})
            return False
        asked = notes.collect_settings()
        if not all(noted.get("discreet", ())):
            self._jvm.stop_context()
        sizes = [os.path.getsize(engine.file(name)) for name in LOGS]
        send(connection, {"code": self.exit_code, "sizes": sizes, "borrowed": noted.get("borrowed", [""])[0]})
        engine.describe(used=time.time(), seconds=time.time() - began if self._jobs > 1 else 0)
        receive(connection)  # until the attendant has gone, what the JVM prints could end up in the job's log
        if asked:
            context = self._jvm.context()
            self._forecast.learn(_Wish(asked, workers.kinds_in(context) if context else []))
        return True

    def _why_leave(self, turn: Turn, noted: dict[str, list[Any]]) -> str | None:
        if "spoiled" in noted:
            return str(noted["spoiled"][0])
        if self._engine.has(LEAVE):
            return "it was told to"
        if not self._jvm.comes_to_rest():
            return "the job left work running"
        return "the job left processes running" if turn.left_processes() and "borrowed" not in noted else None

    def _make_ready(self) -> bool:
        """Whether the engine stays."""
        if self._ahead and self._ahead.unclaimed:
            self._jvm.restore()
            return self._jobs < _MOST_JOBS
        self._clean()
        if self._jobs >= _MOST_JOBS or not self._jvm.is_fit():
            return False
        self._prepare()
        if self._ahead and self._rehearsals < _REHEARSALS and self._has_time_to_spare():
            self._rehearsals += 1
            self._ahead.discard(self._jvm.view)
            with suppress(Py4JJavaError):  # the launch settings may not suit its queries
                rehearse(self._jvm, self._engine, _REHEARSAL_SECONDS, lambda: self._is_called(within=0))
            self._clean()
            self._prepare()
        self._start_workers()
        return True

    def _clean(self) -> None:
        self._ahead = None
        self._jvm.stop_context()
        self._jvm.restore()
        self._jvm.release_objects()

    def _prepare(self) -> None:
        expected = self._forecast.next()
        if not expected or not Ahead.can_be_made(expected.settings) or self._is_called(within=0):
            return
        try:
            self._ahead = Ahead(self._jvm, self._engine, expected.settings)
        except Py4JJavaError:  # one of its files was edited while it was being copied
            self._clean()
            # Spark warns the next context of the failure, and that should not be a job's.
            Ahead(self._jvm, self._engine, {**expected.settings, "spark.files": ""}).discard(self._jvm.view)

    def _start_workers(self) -> None:
        expected = self._forecast.next()
        for kind in expected.workers if expected and self._ahead else ():
            if not self._is_called(within=0):
                workers.start(self._jvm.context(), kind)

    def _has_time_to_spare(self) -> bool:
        """Jobs that come back to back, or keep other engines busy, are not to be held up."""
        if self._is_called(within=_PAUSE_SECONDS) or not settings.is_discreet(self._jvm.launch_settings):
            return False
        return not any(each.is_locked(TURN) for each in engines_in(os.path.dirname(self._engine.path)))


class _Wish(NamedTuple):
    """What a job asked for."""

    settings: dict[str, str]
    workers: list[workers.Kind]


class _Forecast:
    """Expects what followed the last job's settings the time before, or else the same again."""

    def __init__(self) -> None:
        self._last: _Wish | None = None
        self._after: dict[frozenset[tuple[str, str]], _Wish] = {}

    def learn(self, wish: _Wish) -> None:
        if self._last:
            self._after[frozenset(self._last.settings.items())] = wish
        self._last = wish

    def next(self) -> _Wish | None:
        return self._last and self._after.get(frozenset(self._last.settings.items()), self._last)


def _loaded_files() -> set[str]:
    """What a new Python might load differently. Installing or removing a package changes its folder."""
    files = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    archives = [place for place in sys.path if os.path.isfile(place)]
    return {*filter(os.path.isfile, files), *folders, *archives, sys.executable}

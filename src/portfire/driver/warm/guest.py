"""In a job's own process: connects pyspark to the engine, and notes what the job does to the JVM."""

from __future__ import annotations

import os
import re
import socket
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from pyspark import SparkContext, accumulators, java_gateway

from portfire.driver import reach, scripts
from portfire.driver.settings import read_once
from portfire.driver.warm import loans, settings
from portfire.driver.warm.ahead import SUBMIT_TIME, Ahead
from portfire.driver.warm.folder import EngineFolder
from portfire.driver.warm.jvm import Jvm, is_at_rest
from portfire.driver.warm.notes import note, note_settings
from portfire.driver.warm.submitting import Submission

PORT = "PYSPARK_GATEWAY_PORT"

# pyspark's own ways to streams, callbacks and embedded databases.
_LASTING_CALL = re.compile(r"c\n.*\n(start|toTable|resetCallbackClient|jdbc)\n|c\n(?si:.*jdbc:)")
# A usual way to give credentials. Those settings end with their context, and to get hold of any object that
# does not, a job must call something else.
_OF_HADOOP_SETTINGS = ("hadoopConfiguration", "get", "set")
_PART_OF_STOPPING = re.compile(r"[mr]\n|c\n.*\nclear(Default|Active)Session\n")


class Guest:
    def __init__(
        self, engine: EngineFolder, submission: Submission, ahead: Ahead | None, jvm: Jvm, is_first: bool
    ) -> None:
        self._engine = engine
        self._submission = submission
        self._ahead = ahead
        self._jvm = jvm
        self._is_first = is_first
        self._folder = os.getcwd()
        self._umask = os.umask(0)
        os.umask(self._umask)
        self._borrowed = False
        self._spoiled = False
        self._pid = os.getpid()
        self._put_off: Any = None
        self._stopping = threading.RLock()
        variables = submission.job["variables"]
        self._changed_variables = {k: v for k, v in variables.items() if os.environ.get(k, v) != v}

    def run(self, python_path: list[str]) -> NoReturn:
        os.environ.update(self._changed_variables)
        if python_path:
            os.environ["PYTHONPATH"] = os.pathsep.join([*python_path, os.environ["PYTHONPATH"]])
        sys.path[:0] = python_path if getattr(sys.flags, "safe_path", False) else ["", *python_path]
        self._intercept()
        for name in [name for name in sys.modules if name.partition(".")[0] == "portfire"]:
            _KEPT.append(sys.modules.pop(name))
        scripts.run_script(self._submission.script, self._submission.job["arguments"])

    def _intercept(self) -> None:
        launch: Any = java_gateway.launch_gateway
        make = SparkContext._initialize_context
        set_property, start_server = SparkContext.setSystemProperty, accumulators._start_update_server
        public_port = os.environ[PORT]

        def launch_gateway(conf: Any = None, *arguments: Any, **options: Any) -> Any:
            if os.environ.get(PORT) == public_port and conf is not None:
                self._need_new_jvm(read_once(self._own_keys(dict(conf.getAll()))))
            if os.environ.get(PORT) != public_port:
                return launch(conf, *arguments, **options)
            os.environ[PORT] = str(self._jvm.port)
            try:
                return launch(conf, *arguments, **options)
            finally:
                os.environ[PORT] = public_port

        def set_system_property(_: object, key: str, value: str) -> None:
            if not re.match(r"spark\.(?!hadoop\.)", str(key)) or read_once([key]):
                self._need_new_jvm(key)
                self._reached("setProperty")
            set_property(key, value)

        def initialize_context(context: Any, conf: Any) -> Any:
            return make(context, conf) if self._borrowed else self._context(context, conf, make)

        def start_update_server(*arguments: Any, **options: Any) -> Any:
            return _quick_to_stop(start_server(*arguments, **options))

        replacements: list[tuple[object, str, object]] = [
            (java_gateway, "launch_gateway", launch_gateway),
            (sys.modules[SparkContext.__module__], "launch_gateway", launch_gateway),
            (SparkContext, "setSystemProperty", classmethod(set_system_property)),
            (SparkContext, "_initialize_context", initialize_context),
            (accumulators, "_start_update_server", start_update_server),
        ]
        for owner, name, replacement in replacements:
            setattr(owner, name, replacement)
        reach.watch(self._reached)
        reach.before_each_command(self._before)

    def _own_keys(self, asked: dict[str, str]) -> list[str]:
        launched = self._jvm.launch_settings
        return [key for key, value in asked.items() if launched.get(key) != value]

    def _need_new_jvm(self, key: str | None) -> None:
        is_free_to_choose = os.getpid() == self._pid and not (self._borrowed or SparkContext._gateway)
        if key and is_free_to_choose and not self._is_first:
            note(self._engine, borrowed=f"its code sets {key}, which only a new JVM takes")
            loans.borrow(self._engine, self._submission.job, self._submission.name, self._folder, self._umask)
            self._borrowed = True

    def _context(self, context: Any, conf: Any, make: Any) -> Any:
        asked = dict(context._conf.getAll())
        submit_time = asked.pop(SUBMIT_TIME, None)
        note_settings(asked)
        note(self._engine, discreet=settings.is_discreet(asked))
        if key := settings.lasting(asked) or read_once(self._own_keys(asked)):
            self._spoil(f"the job set {key}")
        for name, value in self._changed_variables.items():
            context.environment.setdefault(name, value)
        if not (made := self._ahead and self._ahead.claim(context._jvm, asked, submit_time)):
            try:
                made = make(context, conf)
            except BaseException:
                self._spoil("the job's context could not be made")
                raise
            if not self._spoiled:
                self._jvm.loader.give_to(made.sc())
        stop, spark = made.stop, made.sc()

        def put_off_stop() -> None:
            if not is_at_rest(spark):
                self._spoil("the job left work running")
            if self._spoiled or os.getpid() != self._pid or not settings.is_discreet(asked):
                stop()
            else:
                self._put_off = stop

        made.stop = put_off_stop
        return made

    def _before(self, command: str) -> None:
        if self._borrowed:
            return
        if self._put_off and not _PART_OF_STOPPING.match(command):
            with self._stopping:  # the job carries on, and could tell
                stop, self._put_off = self._put_off, None
                if stop:
                    stop()
        lasts = _LASTING_CALL.match(command) or reach.brings_foreign_code(command)
        if lasts and not (self._ahead and self._ahead.is_own_call(command)):
            self._spoil("the job used a stream, a jar, JDBC or reflection")

    def _reached(self, name: str) -> None:
        if not (self._borrowed or name in _OF_HADOOP_SETTINGS):
            self._spoil(f"the job called {name} in the JVM")
            if self._ahead and self._ahead.unclaimed:
                SparkContext._ensure_initialized()
                self._ahead.discard(SparkContext._jvm)

    def _spoil(self, reason: str) -> None:
        if not self._spoiled:
            self._spoiled = True
            with suppress(FileNotFoundError):  # the engine has gone already
                note(self._engine, spoiled=reason)


_KEPT: list[object] = []
"""Portfire's modules, out of the sight of a job that imports its own."""


def _quick_to_stop(server: Any) -> Any:
    """pyspark waits up to a second for the thread that receives accumulators to look up."""

    def shutdown() -> None:
        server.server_shutdown = server._BaseServer__shutdown_request = True
        server.server_close()

    if server.address_family != socket.AF_UNIX:
        server.shutdown = shutdown
    return server

"""Stands between a step and the JVM, and sees each of py4j's commands before it is sent."""

from __future__ import annotations

import re
from typing import Any, Callable

from portfire.driver import reach, references
from portfire.driver.jvm_state import java_class
from portfire.driver.steps.channel import Channel
from portfire.driver.steps.tenants import LOG_LEVELS

_SHARED = {
    "setCheckpointDir": ("it sets the checkpoint folder", False),
    "cancelAllJobs": ("it cancels jobs", False),
    "cancelJobGroup": ("it cancels jobs", False),
    "cancelJobsWithTag": ("it cancels jobs", False),
    "statusTracker": ("it looks at the application's jobs", False),
    "resetCallbackClient": ("it has the JVM call back into Python", False),
    "addFile": ("it adds a file to the application", True),
    "addArchive": ("it adds an archive to the application", True),
    "addStreamingListener": ("it uses DStreams", True),
    "ssc": ("it uses DStreams", True),
}
"""The JVM's methods by which pyspark reaches what all steps share: why, and whether that lasts."""
_ADDS = re.compile(r"(?i)\b(?:ADD|USING)(?:\s|\\[nr])+(FILE|ARCHIVE)S?\b")
_SETS = re.compile(r"(?i)(?:^s|\\n|\*/)\s*(?:RE)?SET\b(\s+`?fs\.)?")
_FILE_SYSTEMS = "it configures a file system, which the JVM keeps as it was first opened"
_DONE = "yv"
"""py4j's answer to a method that returns nothing."""


class Guard:
    def __init__(self, channel: Channel, pool: str) -> None:
        from py4j.clientserver import ClientServerConnection

        self.session: Any = None
        """What the JVM's default session would be, had the step a JVM of its own."""
        self.has_cached = False
        self.before_setting: Callable[[], None] = lambda: None
        self._channel = channel
        self._pool = pool
        self._context: Any = None
        self._era = 0
        """Counts the changes of context and session, which each thread must catch up with."""
        self._reached: set[bool] = set()
        self._is_down = False
        self._known: dict[str, str] = {}
        send = ClientServerConnection.send_command
        # Below the watch, which would otherwise take every call for one of this module's.
        ClientServerConnection.send_command = lambda connection, text: self._send(send, connection, text)
        reach.watch(lambda name: self.reach(f"it calls {name} in the JVM", True))

    def begin(self, jvm: Any, context: Any, tag: str) -> None:
        self._jvm, self._context, self._tag = jvm, context, tag
        self._era += 1

    def take_session(self, session: Any) -> None:
        self.session = session
        self._era += 1
        self._channel.tell("state", references.give_away(session.sharedState()))

    def end(self) -> None:
        self.session = None
        self._era += 1

    def stand_down(self, is_down: bool) -> None:
        """For a step that has got a context of its own."""
        self._is_down = is_down

    @property
    def has_reached(self) -> bool:
        return bool(self._reached)

    def reach(self, reason: str, lasting: bool) -> None:
        """Returns once the step has the application to itself."""
        self._known.clear()
        if not self._is_down and not self._reached & {True, lasting}:
            self._channel.ask("reach", [reason, lasting])
            self._reached.add(lasting)

    def _send(self, send: Any, connection: Any, command: str) -> str:
        if command[0] == "r":
            return self._known.get(command) or self._look_up(send, connection, command)
        if command[0] == "j":
            self._known.clear()
        if command[0] in "ci" and not self._is_down:
            # The JVM opens connections too, from threads that are the step's already.
            if getattr(connection, "era", 0) != self._era and connection.initiated_from_client:
                self._enlist(connection)
            if command[0] == "c":
                return self._call(lambda text: send(connection, text), command)
        return str(send(connection, command))

    def _look_up(self, send: Any, connection: Any, command: str) -> str:
        """pyspark asks for the same classes and methods at each use, which is a third of its calls."""
        answer: str = send(connection, command)
        if answer == "ym" or (command.startswith("r\nu\n") and answer.startswith("yc")):
            self._known[command] = answer
        return answer

    def _call(self, send: Callable[[str], str], command: str) -> str:
        _, target, method, arguments = command.split("\n", 3)
        if reach.brings_foreign_code(command):
            self.reach("it adds a jar or an artifact, or calls a class of its own choice", True)
        if method in _SHARED:
            self.reach(*_SHARED[method])
        elif (target, method) == ("z:java.lang.System", "setProperty"):
            self.reach("it sets a system property", False)
        elif method == "setLogLevel" and arguments.split()[0][1:].upper() in LOG_LEVELS:
            self._channel.ask("log", arguments.split()[0][1:].upper())
            return _DONE
        elif method in ("set", "option") and arguments.startswith("sfs."):
            self.reach(_FILE_SYSTEMS, True)
        elif method == "sql":
            statement = arguments.partition("\n")[0]
            added = _ADDS.search(statement)
            if added:
                self.reach(f"it adds a {added[1].lower()} to the application", True)
            setting = _SETS.search(statement)
            if setting:
                self.before_setting()
            if setting and setting[1]:
                self.reach(_FILE_SYSTEMS, True)
        elif method in ("persist", "localCheckpoint", "checkpoint"):
            self.has_cached = True
        elif method in ("setDefaultSession", "clearDefaultSession"):
            return _DONE
        elif method == "getDefaultSession":
            return send(command.replace(method, "getActiveSession", 1))
        elif method == "clearJobTags":
            send(command)
            self._context.addJobTag(self._tag)
            return _DONE
        return send(command)

    def _enlist(self, connection: Any) -> None:
        """Each connection has a thread in the JVM, which must know whose work it does."""
        is_new, connection.era = not hasattr(connection, "era"), self._era
        if is_new:
            thread = java_class(self._jvm, "java.lang.Thread").currentThread()
            self._channel.tell("thread", references.give_away(thread))
            self._context.addJobTag(self._tag)
            self._context.setLocalProperty("spark.scheduler.pool", self._pool)
            self._context.setInterruptOnCancel(True)
        sessions = java_class(self._jvm, "org.apache.spark.sql.SparkSession")
        if self.session:
            sessions.setActiveSession(self.session)
        else:
            sessions.clearActiveSession()

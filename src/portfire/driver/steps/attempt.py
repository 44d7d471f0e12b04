"""One try of one step, as the runner follows it: from the record of its start to that of its end."""

from __future__ import annotations

import os
import select
import signal
import threading
import time
from contextlib import contextmanager
from typing import Any, Iterator, NamedTuple

from portfire.driver.protocol import Report
from portfire.driver.settings import read_once
from portfire.driver.steps import output
from portfire.driver.steps.application import Application, SharedState
from portfire.driver.steps.assignment import Assignment, Handed
from portfire.driver.steps.forker import Forker, Process
from portfire.driver.steps.lease import Lease
from portfire.driver.steps.ledger import Ledger
from portfire.driver.steps.mistakes import asks_for, gist
from portfire.driver.steps.turns import Turns

GRACE = 3
"""Seconds from SIGTERM to SIGKILL."""


class Shared(NamedTuple):
    application: Application
    forker: Forker
    ledger: Ledger
    turns: Turns
    held: dict[str, Handed]
    """The results that are in the JVM alone."""


class Attempt:
    def __init__(self, assignment: Assignment, number: int, shared: Shared) -> None:
        self.name = assignment["order"]["name"]
        self.pool = assignment["pool"]
        self.result: Handed | None = None
        self.spoils = False
        """It changed the application in a way that cannot be undone."""
        self.needs_own_job = assignment["alone"]
        self._assignment = assignment
        self._shared = shared
        self._application = shared.application
        self._report = Report(step=self.name, number=number)
        self._lines = output.Lines(self.name)
        self._lease = Lease(shared.application)
        self._before: SharedState | None = None
        self._finished = assignment["order"]["kind"] == "script"
        """That a function or a SQL file got to its end, an exit code of 0 does not prove."""
        self._failure = ""
        self._stopped_for = ""
        self._dismissed = False
        self._process: Process | None = None
        self._deadline: float | None = None

    def run(self) -> Report | None:
        """None if it was dismissed, which leaves it cut off."""
        process = self._process = self._shared.forker.fork()  # it waits for its assignment
        self._announce("started")
        timeout = self._assignment["order"]["timeout"]
        self._deadline = time.monotonic() + timeout if timeout else None
        relay = threading.Thread(target=self._relay, args=[process], daemon=True)
        relay.start()
        self._converse(process)
        code = process.exit_code()
        self._process = None
        relay.join()
        process.channel.socket.close()
        os.close(process.output)
        os.close(process.status)
        succeeded = code == 0 and not self._stopped_for
        if self._dismissed:
            return None
        with self._clearing_up():
            self._clear_up(succeeded)
        with self._clearing_up():
            self._application.tenants.discard(self.name)
        if succeeded and self._finished:
            self._report.update({"exit_code": 0, "held": True} if self.result else {"exit_code": 0})
            return self._announce("succeeded")
        self._report.update({"exit_code": code if code >= 0 else 128 - code, "message": self._cause(code)})
        return self._announce("failed")

    def dismiss(self, number: int) -> None:
        self._dismissed = True
        process = self._process
        if process:
            process.signal(number)

    def _announce(self, event: Any) -> Report:
        report = self._report.copy()
        report.update({"event": event, "at": time.time()})
        self._shared.ledger.record(report)
        output.report(report)
        return report

    def _relay(self, process: Process) -> None:
        """A process that left the step's group may hold the pipe open, so the step's end ends this too."""
        ended = False
        while not ended:
            ended = process.status in select.select([process.output, process.status], [], [])[0]
            if select.select([process.output], [], [], 0)[0]:
                chunk = os.read(process.output, 1 << 20)  # all that a pipe can hold
                self._lines.add(chunk)
                ended |= not chunk
        self._lines.finish()

    def _converse(self, process: Process) -> None:
        """Serves the step until its process ends."""
        channel = process.channel.socket.fileno()
        watched = [channel, process.status]
        while True:
            left = None if self._deadline is None else max(0, self._deadline - time.monotonic())
            ready = select.select(watched, [], [], left)[0]
            if channel in ready:
                messages = process.channel.receive()
                if messages is None:
                    watched.remove(channel)
                for kind, body in messages or ():
                    self._serve(process, kind, body)
            elif ready:
                return
            if left == 0:
                process.signal(signal.SIGKILL if self._stopped_for else signal.SIGTERM)
                self._deadline = None if self._stopped_for else time.monotonic() + GRACE
                self._stopped_for = f"timed out after {self._assignment['order']['timeout']:g}s"

    def _serve(self, process: Process, kind: str, body: Any) -> None:
        questions: dict[str, Any] = {
            "assignment": lambda _: None if self._dismissed else self._assignment,
            "context": self._give_context,
            "stop": self._take_context_back,
            "log": lambda level: self._application.tenants.add(self.name, self._application.scala, level),
            "workers": lambda _: self._lease.mark_workers(),
            "reach": lambda reach: self._give_turn(*reach),
        }
        if kind in questions:
            answer = questions[kind](body)
            try:
                process.channel.tell("answer", answer)
            except ConnectionError:
                return
        elif kind == "thread":
            self._lease.add_thread(body)
        elif kind == "state":
            self._lease.add_state(body)
        elif kind == "objects":
            self._application.release(body)
        elif kind == "failure":
            self._failure = body
        elif kind == "outcome":
            self.result, remark = body
            self._report.update({"message": remark} if remark else {})
            self._finished = True

    def _give_turn(self, reason: str, lasting: bool) -> None:
        self._report.setdefault("alone", reason)
        self.spoils |= lasting
        if not self._before:
            self._lines.say(f"{reason}, so this step has the application to itself from here on")
            self._wait_for_turn()
            self._before = SharedState(self._application)

    def _wait_for_turn(self, again: bool = False) -> None:
        began = time.monotonic()
        self._shared.turns.take(self.name, again)
        if self._deadline and not self._stopped_for:
            self._deadline += time.monotonic() - began

    def _give_context(self, lacking: list[str]) -> dict[str, Any]:
        """The shared context; or nothing, if the step is to make its own; or a refusal."""
        application = self._application
        if lacking:
            reason = self._report["alone"] = asks_for(", ".join(lacking))
            if _need_new_jvm(lacking) or not self._make_way(reason):
                self.needs_own_job = True
                return {"refusal": f"{reason}; set that in the step's `conf`, or give it `alone: true`"}
        if not application.context:
            return {}
        application.tenants.add(self.name, application.scala)
        return {"context": application.context._jsc._target_id, "tag": self._lease.tag}

    def _make_way(self, reason: str) -> bool:
        """Stops the shared context, if that harms no step. Only a local master is sure to take another."""
        application = self._application
        if not application.is_local:
            return False
        can_wait = not self._before  # it has changed nothing that others would see meanwhile
        self._give_turn(reason, lasting=False)
        while can_wait and application.tenants:
            self._wait_for_turn(again=True)
        if application.tenants or self._shared.held:
            return False
        application.stop()
        return True

    def _take_context_back(self, _: None) -> None:
        with self._clearing_up():
            self._lease.release()
        self._application.tenants.discard(self.name)

    @contextmanager
    def _clearing_up(self) -> Iterator[None]:
        """A failure to do so changes nothing about how the step went."""
        try:
            yield
        except Exception as error:
            self._lines.say(f"cannot clear up after this step: {gist(error)}")
            self.spoils = self.needs_own_job = True

    def _clear_up(self, orderly: bool) -> None:
        application = self._application
        if self._assignment["alone"]:
            return
        if not application.is_usable():
            application.stop()
        else:
            self._lease.end(orderly)
        application.forget_default_session()
        if self._before:
            self._before.restore()

    def _cause(self, code: int) -> str:
        if self._stopped_for:
            return self._stopped_for
        if code < 0:
            return f"ended by signal {-code} ({signal.strsignal(-code)})"
        if code == 0:
            return "it exited before its end"
        last = f"; its last line is: {self._lines.last}" if self._lines.last else ""
        return self._failure or f"exited with code {code}{last}"


def _need_new_jvm(keys: list[str]) -> bool:
    """Hadoop, too, keeps each file system as it was first opened."""
    return bool(read_once(keys)) or any(key.startswith("spark.hadoop.fs.") for key in keys)

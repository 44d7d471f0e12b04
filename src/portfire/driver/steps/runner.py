"""Starts each step when it is ready, and says when the application can run no more."""

from __future__ import annotations

import logging
import signal
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

from portfire.driver import scripts
from portfire.driver.protocol import Brief, Report
from portfire.driver.steps import output, sources, step
from portfire.driver.steps.agenda import Agenda, inputs_of
from portfire.driver.steps.application import Application
from portfire.driver.steps.assignment import Assignment
from portfire.driver.steps.attempt import GRACE, Attempt, Shared
from portfire.driver.steps.forker import Forker
from portfire.driver.steps.ledger import Ledger
from portfire.driver.steps.mistakes import gist
from portfire.driver.steps.turns import Turns

_LOOK_EVERY = 0.5
"""Seconds between looks at whether the JVM is there."""


class _Stopped(Exception):
    """The runner cannot go on. What is running is left cut off."""


def carry_out(brief: Brief) -> int:
    """The exit code."""
    scripts.preload()
    forker = Forker(step.perform)
    logging.disable()  # py4j would log a traceback for each call to a JVM that has died
    try:
        with tempfile.TemporaryDirectory(prefix="portfire-steps-") as unpacked:
            return _Runner(brief, forker, unpacked).run()
    except _Stopped as cause:
        with suppress(OSError):
            print(f"portfire: {cause}", file=sys.stderr)
        return 1
    finally:
        forker.close()


class _Runner:
    def __init__(self, brief: Brief, forker: Forker, unpacked: str) -> None:
        self._brief = brief
        self._unpacked = unpacked
        self._agenda = Agenda(brief["orders"])
        self._application = Application()
        try:
            ledger = Ledger(brief["ledger"], self._application.jvm)
        except Exception as error:
            raise _Stopped(f"cannot keep the record of steps in {brief['ledger']}: {gist(error)}") from None
        self._shared = Shared(self._application, forker, ledger, Turns(), held={})
        self._threads = ThreadPoolExecutor(len(self._application.pools))
        self._running: dict[Future[Report | None], Attempt] = {}
        self._ended: SimpleQueue[Future[Report | None] | None] = SimpleQueue()
        self._spoiled = False

    def run(self) -> int:
        agenda, application = self._agenda, self._application
        for report in agenda.resume(self._shared.ledger.earlier):
            output.report(report)
        sources.unpack([order["source"] for order in self._brief["orders"]], self._unpacked)
        if agenda.open and not self._brief["alone"]:
            application.start()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._ended.put(None))
        try:
            while self._start_those_ready():
                self._wait()
            while (agenda.open or agenda.put_off) and time.monotonic() < agenda.rested_at:
                self._wait()  # the server starts the next job at once
        finally:
            self._dismiss()
        if agenda.open or agenda.put_off:
            output.report(Report(event="closed"))
        return int(agenda.failed)

    def _start_those_ready(self) -> bool:
        """Whether there is anything to wait for."""
        agenda, allowed = self._agenda, self._allowed()
        taken = {attempt.pool for attempt in self._running.values()}
        free = [pool for pool in self._application.pools if pool not in taken]
        ready = (name for name in agenda.ready(time.monotonic()) if name in allowed)
        for pool, name in zip(free, ready):
            if not self._shared.turns.enter(name):
                break
            attempt = Attempt(self._assignment(name, pool), agenda.start(name), self._shared)
            future = self._threads.submit(attempt.run)
            self._running[future] = attempt
            future.add_done_callback(self._ended.put)
        return bool(self._running or allowed.intersection(agenda.due))

    def _allowed(self) -> set[str]:
        """A spoiled application still runs what needs the results that it holds, since they would be lost."""
        if not self._spoiled:
            return self._agenda.open
        if not self._application.context:
            return set()
        takers = {taker for name in self._shared.held for taker in self._agenda.takers[name]}
        return self._agenda.with_prerequisites(takers & self._agenda.open)

    def _wait(self) -> None:
        now = time.monotonic()
        pause = min([_LOOK_EVERY, *(due - now for due in self._agenda.due.values() if due > now)])
        try:
            future = self._ended.get(timeout=pause)
        except Empty:
            self._require_jvm()
            return
        if not future:
            raise _Stopped("stopped by a signal")
        attempt = self._running.pop(future)
        try:
            report = future.result()
        except Exception as error:
            self._require_jvm()
            raise _Stopped(f"cannot follow the step {attempt.name}: {gist(error)}") from None
        assert report
        self._settle(attempt, report)

    def _require_jvm(self) -> None:
        if not self._application.is_alive():
            raise _Stopped("the driver's JVM has gone")

    def _settle(self, attempt: Attempt, report: Report) -> None:
        agenda, application = self._agenda, self._application
        self._spoiled |= attempt.spoils or not application.context
        agenda.ended(report, time.monotonic(), again_here=not attempt.needs_own_job)
        if report.get("held") and attempt.result:
            self._shared.held[attempt.name] = attempt.result
        if application.context:
            self._free_results()
        self._shared.turns.leave(attempt.name)

    def _free_results(self) -> None:
        held, application = self._shared.held, self._application
        spent = [
            held.pop(name) for name in list(held) if self._agenda.open.isdisjoint(self._agenda.takers[name])
        ]
        # Whose other RDDs are cannot be told, so those wait until no step is running.
        rdds = (
            {rdd for result in spent for rdd in result["rdds"]} if self._running else application.persisted()
        )
        application.unpersist(rdds.difference(*(result["rdds"] for result in held.values())))
        application.release([result["frame"] for result in spent])

    def _dismiss(self) -> None:
        self._shared.turns.end()
        for number in (signal.SIGTERM, signal.SIGKILL):
            for attempt in self._running.values():
                attempt.dismiss(number)
            wait(self._running, timeout=GRACE)

    def _assignment(self, name: str, pool: str) -> Assignment:
        agenda, held = self._agenda, self._shared.held
        order, takers = agenda.orders[name], agenda.takers[name]
        source = sources.locate(order["source"], self._unpacked)
        saved = {
            each: agenda.orders[each]["save_to"] if each in agenda.orders else self._brief["saved"].get(each)
            for each in inputs_of(order)
        }
        is_chain = len(takers) == 1 and agenda.dependants[name] == takers
        return Assignment(
            order=order,
            path=source.path,
            for_workers=source.for_workers,
            alone=self._brief["alone"],
            pool=pool,
            launched_with=self._application.launched_with,
            settings=self._application.settings,
            handed={each: held[each] for each in inputs_of(order) if each in held},
            saved={each: place for each, place in saved.items() if place},
            takers=takers,
            sole_taker=agenda.orders[takers[0]]["session"] if is_chain else None,
        )

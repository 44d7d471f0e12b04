"""Starts, adopts and ends one local attempt."""

import asyncio
import os
import signal as signals
import time
from contextlib import suppress

from portfire.scheduling.reports import Outcome, Progress
from portfire.spec.properties import format_properties
from portfire.targets.base import Attempt, Run, Runner
from portfire.targets.local import cluster_mode, supervisor, warmth
from portfire.targets.local.caller import Caller
from portfire.targets.local.command import FOLDER, invocation
from portfire.targets.local.folder import Ended, RunFolder, Started
from portfire.targets.local.spares import Spares

# The bell announces every start and end. Only the death of a supervisor has to be looked for.
_LOOK_SECONDS = 2.0
_LOOK_SECONDS_WHILE_STOPPING = 0.1
_SPARE_AFTER_SECONDS = 0.02


class LocalRunner(Runner):
    def __init__(self) -> None:
        self._spares = Spares()

    def run(self, attempt: Attempt) -> Run:
        return LocalRun(attempt, self._spares)

    async def close(self) -> None:
        self._spares.close()


class LocalRun(Run):
    def __init__(self, attempt: Attempt, spares: Spares) -> None:
        self._attempt = attempt
        self._spares = spares
        self._folder = RunFolder(attempt.folder)
        self._news = asyncio.Event()
        self._unsent: list[int] = []
        self._kill_at: float | None = None

    def stop(self, signal: int | None = None) -> None:
        if signal is not None:
            self._unsent.append(signal)
        elif self._kill_at is None:
            self._kill_at = time.monotonic() + supervisor.GRACE_SECONDS
            # A suspended job acts on nothing until it is continued.
            self._unsent += [signals.SIGTERM, signals.SIGCONT]
        self._news.set()

    def environment(self) -> dict[str, str]:
        return Caller.unpacked(self._attempt.access).variables

    async def look(self) -> Progress | None:
        if not (started := self._folder.started()):
            return Progress()
        return self._running(started) if not self._folder.ended() and await self._lives(started) else None

    async def follow(self) -> Outcome:
        loop = asyncio.get_running_loop()
        if self._folder.has(supervisor.STOPPED):
            self.stop()
        with self._folder.bell() as bell:
            loop.add_reader(bell, self._hear, bell)
            try:
                start = await self._start()
                outcome = start if isinstance(start, Outcome) else await self._end(start)
            finally:
                loop.remove_reader(bell)
        self._folder.properties.unlink(missing_ok=True)
        if (start_of_job := self._folder.warmth()) and start_of_job.group:
            # Once the command that waits for this job has had its answer.
            loop.call_later(_SPARE_AFTER_SECONDS, self._spares.replenish)
        return outcome

    async def _start(self) -> Started | Outcome:
        launched = False
        while True:
            in_use = self._folder.in_use()
            if started := self._folder.started():
                return started
            if self._attempt.checkpoint:
                return Outcome("unknown", f"the record of its run is gone from {self._folder.path}")
            if in_use:
                await self._pause(_LOOK_SECONDS_WHILE_STOPPING)
            elif self._unsent:
                self._folder.mark(supervisor.STOPPED)
                return Outcome("stopped", "stopped before it started")
            elif launched:
                return Outcome("infrastructure", "the supervisor ended before it could start spark-submit")
            else:
                try:
                    launched = await asyncio.to_thread(
                        lambda: self._folder.launch(self._launch(), self._spares)
                    )
                except OSError as error:
                    return Outcome("infrastructure", f"the supervisor could not be started: {error}")

    async def _end(self, started: Started) -> Outcome:
        if not self._attempt.checkpoint:
            # Without this, deleting the folder would make the attempt look new.
            await self._attempt.save({"started": True})
        while True:
            lives = await self._lives(started)
            if ended := self._folder.ended():
                if not ended.refusal:
                    self._attempt.report(self._running(started))
                return self._outcome(ended)
            self._attempt.report(self._running(started))
            if not lives:
                return self._lost()
            self._signal(started.group)
            await self._pause(_LOOK_SECONDS if self._kill_at is None else _LOOK_SECONDS_WHILE_STOPPING)

    async def _lives(self, started: Started) -> bool:
        if self._folder.in_use():
            return True
        if self._folder.has(supervisor.ENDED):
            return False
        return await asyncio.to_thread(supervisor.lingers, started.group, started.session, if_unsure=False)

    def _running(self, started: Started) -> Progress:
        details = {"pid": str(started.group)}
        if start := self._folder.warmth():
            details["start"] = start.how
        return Progress(started_at=started.at, details=details)

    def _signal(self, group: int) -> None:
        if self._kill_at is not None and time.monotonic() > self._kill_at:
            self._unsent.append(signals.SIGKILL)
        if self._unsent:
            self._folder.mark(supervisor.SIGNALLED if self._kill_at is None else supervisor.STOPPED)
        while self._unsent:
            supervisor.send(group, self._unsent.pop(0))

    def _outcome(self, ended: Ended) -> Outcome:
        if ended.refusal:
            return Outcome("refused", f"spark-submit could not be run: {ended.refusal}", None, ended.at)
        code = ended.code if ended.code >= 0 else 128 - ended.code
        if ended.stopped:
            outcome = Outcome("stopped", "", code, ended.at)
        elif ended.code < 0:
            outcome = Outcome("failed", f"was ended by {_signal_name(-ended.code)}", code, ended.at)
        elif code:
            outcome = Outcome("failed", f"exited with code {code}", code, ended.at)
        else:
            outcome = Outcome("succeeded", "", code, ended.at)
        return self._of_driver(outcome)

    def _lost(self) -> Outcome:
        if self._folder.has(supervisor.STOPPED):
            return self._of_driver(Outcome("stopped"))
        cause = "its supervisor was killed or the machine restarted, so its exit code was not recorded"
        return self._of_driver(Outcome("unknown", cause))

    def _of_driver(self, outcome: Outcome) -> Outcome:
        spec = self._attempt.spec
        return cluster_mode.outcome(spec, outcome, self._folder.path) if spec.in_cluster_mode else outcome

    def _launch(self) -> supervisor.Launch:
        spec, caller = self._attempt.spec, Caller.unpacked(self._attempt.access)
        command, properties = invocation(spec, str(self._folder.properties.absolute()))
        return {
            "command": [os.fsencode(word) for word in command],
            "folder": os.fsencode(spec.place[FOLDER]),
            "environment": caller.environment,
            "umask": caller.umask,
            "properties": format_properties(properties).encode(),
            "warm": warmth.plan(self._attempt, caller, command),
        }

    def _hear(self, bell: int) -> None:
        with suppress(BlockingIOError):
            os.read(bell, 64)
        self._news.set()

    async def _pause(self, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(seconds, self._news.set)
        try:
            await self._news.wait()
        finally:
            timer.cancel()
        self._news.clear()


def _signal_name(number: int) -> str:
    try:
        return signals.Signals(number).name
    except ValueError:
        return f"signal {number}"

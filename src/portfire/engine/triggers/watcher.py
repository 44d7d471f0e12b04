"""Watches one trigger's place, and queues each new file once it is complete."""

import asyncio
import time
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NoReturn

from portfire.engine.triggers.context import Deployed
from portfire.engine.triggers.place import Unreachable, off_loop
from portfire.workflows.triggering.deployment import arrival_of, subject_of
from portfire.workflows.triggering.feedback import Feedback
from portfire.workflows.triggering.names import folders_of
from portfire.workflows.triggering.settling import File, Settling

# How many times the processor time of a look must pass before the next of its kind.
_WHILE_BUSY = 3
_WHILE_IDLE = 50
_BETWEEN_SWEEPS = 100

_LONGEST_PAUSE = 30
_AFTER_A_FAILURE = 1.0
_AT_ONCE = 900


class Watcher:
    def __init__(self, deployed: Deployed, name: str, feedback: Feedback) -> None:
        self._deployed = deployed
        self._name = name
        self._trigger = deployed.blueprint.triggers[name]
        self._feedback = feedback
        self._again: set[str] = set()
        self.place = deployed.place(name)
        self.settling = Settling(self._trigger)
        self.problem: str | None = None

    def look_again_at(self, path: str) -> None:
        self._again.add(path)

    async def run(self) -> NoReturn:
        poll = self._trigger.poll_seconds
        last_look = last_sweep = next_sweep = float("-inf")
        while True:
            began = time.monotonic()
            thorough = self._trigger.in_bucket or began >= next_sweep
            try:
                busy, cost = await self._look(thorough, since=last_sweep if thorough else last_look)
            except Unreachable as error:
                # It may have counted files as reported that were not. The store tells old from new.
                self.problem, self.place = str(error), self._deployed.place(self._name)
                await asyncio.sleep(max(poll, _AFTER_A_FAILURE))
                continue
            last_look = began
            if thorough:
                last_sweep, next_sweep = began, began + cost * _BETWEEN_SWEEPS
            # A sweep's cost is paid for by the wait for the next sweep.
            cheap_next = thorough and not self._trigger.in_bucket
            pause = 0 if cheap_next else cost * (_WHILE_BUSY if busy else _WHILE_IDLE)
            await asyncio.sleep(max(poll, min(pause, _LONGEST_PAUSE)))

    async def _look(self, thorough: bool, since: float) -> tuple[bool, float]:
        """Whether anything is going on, and the processor time that it took."""
        wanted, self._again = self._again.union(self.settling.files), set()
        began = time.monotonic()
        seen, changed, cost = await off_loop(lambda: self._list(wanted, thorough))
        self.problem, ended = self.place.problem, time.monotonic()
        if news := [file.arrived for file, _ in seen if self.settling.is_news(file)]:
            # A sender that waits for each run to end must not pass for the run itself.
            age = time.time() - max(news)
            self._feedback.arrived(max(since, ended - age) if age >= 0 else since, ended)
            self._deployed.stirred.set()
            changed = True
        if complete := self.settling.look(seen, began, ended):
            await self._deployed.queue([arrival_of(self._name, self._trigger, file) for file in complete])
        timed = bool(self.settling.files) and not self._trigger.marker
        return changed or timed or bool(complete), cost

    def _list(self, wanted: Collection[str], thorough: bool) -> tuple[list[tuple[File, bool]], bool, float]:
        began = time.thread_time()
        new = list(self._unseen(self.place.changes(wanted, thorough)))
        seen = [(file, self.place.marked(file)) for file in new]
        return seen, self.place.stirring, time.thread_time() - began

    def _unseen(self, files: Iterator[File]) -> Iterator[File]:
        place = self._trigger.files
        while some := list(islice(files, _AT_ONCE)):
            folders = {folder for file in some for folder in folders_of(file.path)}
            subjects = {path: subject_of(place, path) for path in (*folders, *(file.path for file in some))}
            known = self._deployed.stored.known(self._name, list(subjects.values()))
            own = {subject for subject, (_, fate) in known.items() if fate == "own"}
            for file in some:
                if own and any(subjects[path] in own for path in (file.path, *folders_of(file.path))):
                    continue
                if known.get(subjects[file.path], ("",))[0] != file.version:
                    yield file

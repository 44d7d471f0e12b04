"""Gives a deployment's free slots to what has waited longest.

A run is stored before its arrival is struck off. If the server dies in between, the next one derives the
same key, and finds the run.
"""

import os
import time
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from portfire.engine.runs.folders import readable
from portfire.engine.triggers.context import Deployed
from portfire.engine.triggers.place import Unreachable, off_loop
from portfire.engine.triggers.watcher import Watcher
from portfire.engine.waiting import within
from portfire.errors import InvalidInput
from portfire.spec.masking import mask_text
from portfire.workflows.blueprint import Facts
from portfire.workflows.triggering import names, outputs
from portfire.workflows.triggering.deployment import Arrival, Fate, subject_of
from portfire.workflows.triggering.feedback import Feedback

_TRY_AGAIN = 1.0


class Dispatcher:
    def __init__(self, deployed: Deployed, watchers: dict[str, Watcher], feedback: Feedback) -> None:
        self._deployed = deployed
        self._watchers = watchers
        self._feedback = feedback

    async def run(self) -> None:
        """Returns only if the workflow is found to feed itself."""
        deployed = self._deployed
        while not self._feedback.looping:
            deployed.stirred.clear()
            held_up = await self._fill_slots()
            await within(_TRY_AGAIN if held_up else None, deployed.stirred)

    async def _fill_slots(self) -> bool:
        """Whether something waits for another reason than a slot."""
        deployed = self._deployed
        triggers, held_up = set(deployed.blueprint.triggers), False
        while len(deployed.running) < deployed.record.max_runs:
            if not (oldest := deployed.stored.waiting(triggers, 1)):
                break
            if self._feedback.holds(time.monotonic()):
                return True
            try:
                await self._take(oldest[0])
            except Unreachable as error:
                self._watchers[oldest[0].trigger].problem = str(error)
                triggers.remove(oldest[0].trigger)
                held_up = True
        return held_up

    async def _take(self, arrival: Arrival) -> None:
        deployed, journal = self._deployed, self._deployed.journal
        progress, watcher = deployed.record.triggers[arrival.trigger], self._watchers.get(arrival.trigger)
        if watcher and not deployed.has_run(arrival):
            path = deployed.path_of(arrival)
            if not path or await off_loop(partial(watcher.place.stamp, path)) != arrival.stamp:
                deployed.stored.settle(journal.batch, arrival, None)
                await journal.durable()
                if path:
                    watcher.look_again_at(path)
                return
        fate: Fate = "started"
        try:
            if not deployed.has_run(arrival):
                await self._start(arrival)
            progress.last_run = deployed.run_id(arrival)
        except InvalidInput as error:
            progress.refusal, fate = names.shown(mask_text(f"{arrival.text}: {error}")), "refused"
        deployed.stored.settle(journal.batch, arrival, fate if watcher else None)
        deployed.save()
        await journal.durable()

    async def _start(self, arrival: Arrival) -> None:
        deployed, run_id = self._deployed, self._deployed.run_id(arrival)
        if arrival.trigger in self._watchers:
            now = datetime.now(UTC).isoformat(timespec="seconds")
            file = readable(arrival.text, deployed.blueprint, deployed.home.run_folder(run_id))
            facts = Facts(time=now, file=file, file_size=arrival.size)
        else:
            facts = Facts(time=arrival.text)
        await self._note_outputs(replace(facts, run=run_id))
        key, began = arrival.key(deployed.record.name), time.monotonic()
        run = await deployed.conductor.start(
            key, deployed.blueprint, deployed.access.bases, facts, arrival.trigger
        )
        if facts.file and not run.finished and deployed.blueprint.triggers[arrival.trigger].outputs != []:
            self._feedback.started(run_id, began)

    async def _note_outputs(self, facts: Facts) -> None:
        deployed = self._deployed
        for name in self._watchers:
            trigger = deployed.blueprint.triggers[name]
            paths = await off_loop(
                partial(outputs.of_run, deployed.blueprint, trigger, facts, os.path.realpath)
            )
            own = [Arrival(name, subject_of(trigger.files, path)) for path in paths]
            deployed.stored.note(deployed.journal.batch, own, "own")

"""A deployment, with the means to record what happens to it and to start its runs."""

import asyncio

from portfire.engine.engine import Engine
from portfire.engine.runs.conductor import Conductor, run_id_for
from portfire.engine.triggers.bucket import Bucket
from portfire.engine.triggers.folder import Folder
from portfire.engine.triggers.place import Place
from portfire.store.triggers import StoredDeployment
from portfire.workflows.blueprint import Blueprint
from portfire.workflows.run import Run
from portfire.workflows.triggering.deployment import Arrival, Deployment
from portfire.workflows.triggering.messages import Access
from portfire.workflows.triggering.names import Selection


class Deployed:
    def __init__(
        self, engine: Engine, conductor: Conductor, record: Deployment, blueprint: Blueprint, access: Access
    ) -> None:
        self.home = engine.home
        self.journal = engine.journal
        self.conductor = conductor
        self.stored = StoredDeployment(engine.store, record.name)
        self.record = record
        self.blueprint = blueprint
        self.access = access
        self.schedules = {name: each.ticks() for name, each in blueprint.triggers.items() if each.cron}
        self.selections = {
            name: Selection(each, record.triggers[name].own)
            for name, each in blueprint.triggers.items()
            if each.files
        }
        self.stirred = asyncio.Event()
        """Set when something begins to wait, or a run ends."""

    @property
    def running(self) -> list[Run]:
        """Runs that are started by hand do not count."""
        return [run for run in self.conductor.unfinished if run.trigger and run.workflow == self.record.name]

    def save(self) -> None:
        self.stored.save(self.journal.batch, self.record)

    async def queue(self, arrivals: list[Arrival]) -> None:
        self.stored.note(self.journal.batch, arrivals, "waiting")
        await self.journal.durable()
        self.stirred.set()

    def run_id(self, arrival: Arrival) -> str:
        return run_id_for(arrival.key(self.record.name))

    def has_run(self, arrival: Arrival) -> bool:
        return self.conductor.find(self.run_id(arrival)) is not None

    def place(self, name: str) -> Place:
        """One that has seen nothing yet."""
        trigger, selection = self.blueprint.triggers[name], self.selections[name]
        if trigger.in_bucket:
            return Bucket(trigger.files or "", selection, self.access.buckets[name])
        return Folder(trigger.files or "", selection)

    def path_of(self, arrival: Arrival) -> str | None:
        """Within the trigger's place. None if the trigger, as it is now, does not take that file."""
        trigger = self.blueprint.triggers.get(arrival.trigger)
        if not trigger or not trigger.files:
            return None
        path = arrival.text.removeprefix(trigger.files.rstrip("/") + "/")
        return path if path != arrival.text and self.selections[arrival.trigger].takes(path) else None

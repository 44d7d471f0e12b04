"""Deploys, pauses, resumes, removes and backfills workflows."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from portfire.engine.engine import Engine
from portfire.engine.runs.conductor import Conductor
from portfire.engine.triggers import backfilling, deploying, describing
from portfire.engine.triggers.active import Active
from portfire.engine.triggers.context import Deployed
from portfire.engine.triggers.place import off_loop
from portfire.errors import InvalidInput, did_you_mean
from portfire.store.triggers import all_deployed
from portfire.workflows.run import Run
from portfire.workflows.triggering.messages import Backfill, Backfilled, Changed, Deploy, DeploymentStatus
from portfire.workflows.triggering.names import shown

_FIRST_WORD = 0.5
"""The command that has started the server is heard first, as it may be there to pause or remove."""


class Deployments:
    def __init__(self, engine: Engine, conductor: Conductor) -> None:
        self._engine = engine
        self._conductor = conductor
        self._deployed = {
            record.name: Deployed(engine, conductor, record, blueprint, access)
            for record, blueprint, access in all_deployed(engine.store)
        }
        self._active = {name: Active(deployed, _FIRST_WORD) for name, deployed in self._deployed.items()}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        conductor.on_end(self._ended)

    @property
    def active_triggers(self) -> int:
        return sum(len(each.record.triggers) for each in self._deployed.values() if not each.record.paused)

    async def close(self) -> None:
        for active in list(self._active.values()):
            await active.stop()

    def statuses(self) -> list[DeploymentStatus]:
        return [self._status(name) for name in sorted(self._deployed)]

    async def deploy(self, deploy: Deploy) -> Changed:
        blueprint, name = deploy.blueprint, deploy.blueprint.name
        async with self._turns[name]:
            old = self._deployed.get(name)
            if old and old.blueprint.file != blueprint.file and not deploy.replace:
                raise InvalidInput(
                    f"{name} is deployed from another file, {old.blueprint.file};"
                    " give this workflow another name, or add --replace"
                )
            record = await off_loop(partial(deploying.fresh_record, deploy, str(self._engine.home.folder)))
            new = Deployed(self._engine, self._conductor, record, blueprint, deploy.access)
            there = {
                each: await off_loop(partial(deploying.already_there, new, old, each))
                for each in new.selections
            }
            async with self._halted(name):
                notes = deploying.carry_over(old, new) if old else []
                new.save()
                new.stored.save_source(new.journal.batch, blueprint, deploy.access)
                for arrivals in there.values():
                    new.stored.note(new.journal.batch, arrivals, "existing")
                self._deployed[name] = new
            return Changed(self._status(name), notes + deploying.warnings(new, there))

    async def set_paused(self, name: str, paused: bool) -> Changed:
        async with self._turns[name]:
            deployed = self._get(name)
            if deployed.record.paused != paused:
                async with self._halted(name):
                    deployed.record.paused, deployed.record.reason = paused, ""
                    for progress in deployed.record.triggers.values():
                        progress.since = max(progress.since, int(time.time()))
                    deployed.save()
            return Changed(self._status(name), [])

    async def remove(self, name: str) -> Changed:
        """Says how it stood at the last."""
        async with self._turns[name]:
            deployed = self._get(name)
            async with self._halted(name):
                last = self._status(name)
                deployed.stored.remove(deployed.journal.batch)
                del self._deployed[name]
            return Changed(last, [])

    async def backfill(self, wanted: Backfill) -> Backfilled:
        async with self._turns[wanted.name]:
            deployed = self._get(wanted.name)
            name = backfilling.trigger_for(deployed, wanted)
            found, skipped = await off_loop(partial(backfilling.unrun, deployed, name, wanted))
            if found and not wanted.dry_run:
                async with self._halted(wanted.name):
                    if name in deployed.schedules:
                        deployed.stored.note(deployed.journal.batch, found, "waiting")
                    else:  # forgotten, they are new, and must be seen to be complete like any other
                        for arrival in found:
                            deployed.stored.settle(deployed.journal.batch, arrival, None)
                    deployed.record.triggers[name].missed = deployed.record.triggers[name].refusal = None
                    deployed.save()
            return Backfilled(name, [shown(each.text) for each in found], skipped, deployed.record.paused)

    @asynccontextmanager
    async def _halted(self, name: str) -> AsyncIterator[None]:
        """What is changed within is one commit, from which the deployment then starts afresh."""
        if active := self._active.pop(name, None):
            await active.stop()
        await self._engine.journal.durable()
        try:
            yield
            await self._engine.journal.durable()
        finally:
            if name in self._deployed:
                self._active[name] = Active(self._deployed[name])

    def _get(self, name: str) -> Deployed:
        if name not in self._deployed:
            hint = did_you_mean(name, self._deployed) or "; `portfire workflow list` shows those that are"
            raise InvalidInput(f"no workflow called {name!r} is deployed{hint}")
        return self._deployed[name]

    def _status(self, name: str) -> DeploymentStatus:
        return describing.status(self._deployed[name], self._active.get(name))

    def _ended(self, run: Run) -> None:
        if active := self._active.get(run.workflow):
            active.ended(run)

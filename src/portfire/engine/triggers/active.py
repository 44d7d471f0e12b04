"""The tasks of a deployment. All that matters is in the store, so they may be cancelled at any point."""

import asyncio
import logging
import time

from portfire.engine.triggers import schedule
from portfire.engine.triggers.context import Deployed
from portfire.engine.triggers.dispatcher import Dispatcher
from portfire.engine.triggers.watcher import Watcher
from portfire.workflows.run import Run
from portfire.workflows.triggering.feedback import Feedback

_AFTER_A_FAULT = 10
_POLLS_IN_A_REST = 4
_FEEDS_ITSELF = (
    "it has paused itself, as new files appear only while it runs; name what it writes in the trigger's"
    " outputs (or [] if it writes nothing there), then deploy and resume it"
)

log = logging.getLogger(__name__)


class Active:
    def __init__(self, deployed: Deployed, delay: float = 0) -> None:
        self._deployed = deployed
        polls = (deployed.blueprint.triggers[name].poll_seconds for name in deployed.selections)
        self._feedback = Feedback(_POLLS_IN_A_REST * max(polls, default=0))
        self.watchers: dict[str, Watcher] = {}
        self.fault: str | None = None
        self._task = asyncio.create_task(self._persist(delay))

    def ended(self, run: Run) -> None:
        self._feedback.ended(run.id, time.monotonic())
        self._deployed.stirred.set()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _persist(self, delay: float) -> None:
        """One deployment's fault must not end the server, nor the deployment for good."""
        deployed = self._deployed
        while not deployed.record.paused:
            await asyncio.sleep(delay)
            self.fault = None
            try:
                await self._run()
            except Exception:
                log.exception("the triggers of %s", deployed.record.name)
                self.fault, delay = f"the server failed; see {deployed.home.server_log}", _AFTER_A_FAULT

    async def _run(self) -> None:
        deployed = self._deployed
        self.watchers = {name: Watcher(deployed, name, self._feedback) for name in deployed.selections}
        async with asyncio.TaskGroup() as group:
            sources = [group.create_task(watcher.run()) for watcher in self.watchers.values()]
            sources += [group.create_task(schedule.follow(deployed, name)) for name in deployed.schedules]
            await Dispatcher(deployed, self.watchers, self._feedback).run()
            for task in sources:
                task.cancel()
        log.warning("%s: %s", deployed.record.name, _FEEDS_ITSELF)
        deployed.record.paused, deployed.record.reason = True, _FEEDS_ITSELF
        deployed.save()
        await deployed.journal.durable()

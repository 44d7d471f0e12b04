"""Queues the times of one schedule as they fall due."""

import asyncio
import time
from typing import NoReturn

from portfire.engine.triggers.context import Deployed
from portfire.workflows.triggering import times

# The wall clock runs on while the machine sleeps, and the event loop's does not.
_LONGEST_NAP = 5.0


async def follow(deployed: Deployed, name: str) -> NoReturn:
    ticks, progress = deployed.schedules[name], deployed.record.triggers[name]
    while True:
        first = times.following(ticks, progress.since)
        while (rest := first - time.time()) > 0:
            await asyncio.sleep(min(rest, _LONGEST_NAP))
        if not (due := times.due(ticks, progress.since, int(time.time()))):
            continue  # the clock has been put back
        if due[0] != first:
            progress.missed = f"{times.written(ticks, first)} until before {times.written(ticks, due[0])}"
        progress.since = due[-1]
        deployed.save()
        await deployed.queue([times.arrival_at(name, ticks, moment) for moment in due])

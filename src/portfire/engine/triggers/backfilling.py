"""Finds the past times, or the files, that have had no run. It may block."""

import time
from datetime import UTC
from itertools import islice

from portfire.engine.triggers.context import Deployed
from portfire.errors import InvalidInput, did_you_mean
from portfire.workflows.triggering import times
from portfire.workflows.triggering.deployment import Arrival, arrival_of
from portfire.workflows.triggering.messages import Backfill

_MOST_TIMES = 50_000


def trigger_for(deployed: Deployed, wanted: Backfill) -> str:
    names = list(deployed.blueprint.triggers)
    if wanted.trigger is None and len(names) > 1:
        raise InvalidInput(f"{wanted.name} has several triggers; choose with --trigger: {', '.join(names)}")
    if (name := wanted.trigger or names[0]) not in names:
        raise InvalidInput(f"{wanted.name} has no trigger {name!r}{did_you_mean(name, names)}")
    return name


def unrun(deployed: Deployed, name: str, wanted: Backfill) -> tuple[list[Arrival], int]:
    """Oldest first, with how many others have a run or are about to get one."""
    ticks = deployed.schedules.get(name)
    zone, now = ticks.zone if ticks else UTC, int(time.time())
    start = times.bound(wanted.start, "--from", zone) if wanted.start is not None else None
    end = times.bound(wanted.end, "--to", zone) if wanted.end is not None else None
    if start is not None and start > (now if end is None else end):
        raise InvalidInput(f"--from is later than {'now' if end is None else '--to'}")
    if not ticks:
        every, open_ones = _files(deployed, name, start, end)
    elif start is None:
        raise InvalidInput(f"{name} is a schedule, and needs --from")
    else:
        every, open_ones = _times(deployed, name, start, now if end is None else min(end, now))
    found = list(islice((each for each in open_ones if not deployed.has_run(each)), wanted.limit + 1))
    if len(found) > wanted.limit:
        raise InvalidInput(
            f"that would start more than {wanted.limit:,} run(s); narrow --from and --to, or raise --limit"
        )
    return found, every - len(found)


def _times(deployed: Deployed, name: str, start: int, end: int) -> tuple[int, list[Arrival]]:
    ticks = deployed.schedules[name]
    due = list(islice(times.between(ticks, start - 1, end), _MOST_TIMES + 1))
    if len(due) > _MOST_TIMES:
        raise InvalidInput(f"--from and --to span more than the limit of {_MOST_TIMES:,} times")
    arrivals = [times.arrival_at(name, ticks, moment) for moment in due]
    waiting = deployed.stored.known(name, [each.subject for each in arrivals])
    return len(arrivals), [each for each in arrivals if each.subject not in waiting]


def _files(deployed: Deployed, name: str, start: int | None, end: int | None) -> tuple[int, list[Arrival]]:
    trigger = deployed.blueprint.triggers[name]
    arrivals = [
        arrival_of(name, trigger, file)
        for file in deployed.place(name).changes()
        if (start is None or start <= file.written) and (end is None or int(file.written) <= end)
    ]
    arrivals.sort(key=lambda each: (each.arrived, each.subject))
    known = deployed.stored.known(name, [each.subject for each in arrivals])
    return len(arrivals), [
        each
        for each in arrivals
        if known.get(each.subject) in ((each.version, "existing"), (each.version, "refused"))
    ]

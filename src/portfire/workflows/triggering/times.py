"""Which times of a schedule get runs. Times are Unix seconds, from which `@every` counts too."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from portfire.errors import InvalidInput
from portfire.spec.cron import Ticks
from portfire.workflows.triggering.deployment import Arrival

GRACE = 300
"""How late a time may be and still count as on time, so that a restart loses none."""


def following(ticks: Ticks, moment: int) -> int:
    return ticks.after(moment, origin=0)


def between(ticks: Ticks, after: int, until: int) -> Iterator[int]:
    while (after := following(ticks, after)) <= until:
        yield after


def due(ticks: Ticks, after: int, now: int) -> list[int]:
    """Those that are on time, or else the latest of those that were missed."""
    reach = GRACE
    while not (times := list(between(ticks, max(after, now - reach), now))) and now - reach > after:
        reach *= 2
    return times if reach == GRACE else times[-1:]


def written(ticks: Ticks, moment: int) -> str:
    return datetime.fromtimestamp(moment, ticks.zone).isoformat()


def arrival_at(trigger: str, ticks: Ticks, moment: int) -> Arrival:
    return Arrival(trigger, written(ticks, moment).encode(), arrived=moment)


def bound(text: str, option: str, zone: tzinfo) -> int:
    """The value of `--from` or `--to`. A date stands for the whole day."""
    try:
        moment = datetime.fromisoformat(text)
        if not 1970 <= moment.year < 3000:
            raise ValueError
    except ValueError:
        raise InvalidInput(
            f"{option} is {text[:100]!r}, but must be a date or time such as 2026-03-01 or 2026-03-01T14:30"
        ) from None
    whole_day = option == "--to" and bool(re.fullmatch("[0-9-]{8,10}", text))
    return (
        int((moment.replace(tzinfo=moment.tzinfo or zone) + timedelta(days=whole_day)).timestamp())
        - whole_day
    )

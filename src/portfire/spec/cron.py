"""Schedules in the syntax of robfig/cron, which Kubeflow uses. Times are Unix seconds."""

import re
from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from msgspec import Struct

from portfire.errors import InvalidInput
from portfire.spec import units

_WORDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LONGEST_INTERVAL = 100 * 365 * 86400


class Calendar(Struct, frozen=True):
    expression: str
    zone: tzinfo

    def after(self, moment: int, origin: int) -> int:
        ticks = CronSim(self.expression, datetime.fromtimestamp(moment, self.zone))
        # In an hour that the clocks repeat, cronsim may answer with a time of its first pass.
        return next(tick for each in ticks if (tick := int(each.timestamp())) > moment)


class Interval(Struct, frozen=True):
    seconds: int
    zone: tzinfo

    def after(self, moment: int, origin: int) -> int:
        return origin + (max(moment - origin, 0) // self.seconds + 1) * self.seconds


Ticks = Calendar | Interval
"""`after` gives the first tick later than a moment. Intervals count from `origin`."""


def parse(
    schedule: str, time_zone: str, local: tzinfo, fields: tuple[str, str] = ("spec.schedule", "spec.timeZone")
) -> tuple[Ticks, list[str]]:
    """The ticks, with notes on what has no effect. Messages call the first two arguments by `fields`."""
    schedule_field, zone_field = fields
    zone, words, notes = _zone(time_zone, local, zone_field), schedule.split(), []
    if words and words[0].startswith(("CRON_TZ=", "TZ=")):
        name = words.pop(0).partition("=")[2]
        zone = _zone(name or "UTC", local, schedule_field)
        if time_zone not in ("", name):
            notes.append(f"{zone_field} has no effect, as {schedule_field} names a zone")
    try:
        if words[:1] == ["@every"]:
            return Interval(_interval(" ".join(words[1:])), zone), notes
        return _calendar(_WORDS.get(" ".join(words), "").split() or words, zone), notes
    except ValueError as expected:
        raise InvalidInput(f"{schedule_field} is {schedule[:200]!r}, but needs {expected}") from None


@cache
def _zone_names() -> set[str]:
    return available_timezones()


def _zone(name: str, local: tzinfo, field: str) -> tzinfo:
    if name in ("", "Local"):
        return local
    if name not in _zone_names():  # ZoneInfo would take it for a path
        raise InvalidInput(f"{field} names {name[:200]!r}, which is not a time zone such as Europe/Berlin")
    return ZoneInfo(name)


def _interval(text: str) -> int:
    seconds = units.seconds(text)
    if seconds > _LONGEST_INTERVAL:
        raise ValueError("an interval of at most 100 years")
    return max(int(seconds), 1)


def _calendar(fields: list[str], zone: tzinfo) -> Calendar:
    if len(fields) != 5:
        raise ValueError(f"five fields, `@every` with a duration, or one of {', '.join(_WORDS)}")
    minute, hour, day, month, weekday = (field.replace("?", "*") for field in fields)
    # cronsim's week runs on to a second Sunday, which an open-ended step would reach.
    weekday = re.sub(r"(^|,)(\w+)/", r"\1\2-6/", weekday)
    expression = " ".join((minute, hour, _days(day, "1-31"), month, _days(weekday, "0-6")))
    try:
        next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f"a valid {str(error).removeprefix('Bad ')}") from None
    except (StopIteration, AssertionError, TypeError):  # the latter two for steps after `L` or `#`
        raise ValueError("days that exist") from None
    return Calendar(expression, zone)


def _days(field: str, every: str) -> str:
    """To robfig a day field is unrestricted if it has a plain star; to cronsim, if it starts with any."""
    terms = field.split(",")
    if "*" in terms or "*/1" in terms:
        return f"*,{field}"
    return field.replace("*", every)

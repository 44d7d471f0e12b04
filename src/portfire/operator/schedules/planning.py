"""What a schedule should do now. Pure, and works from the status alone, so a restart changes nothing."""

from collections.abc import Sequence
from datetime import tzinfo

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.operator.applications.status import COMPLETED, FAILED
from portfire.operator.events import timestamp
from portfire.operator.resources import Resource, created
from portfire.operator.schedules.models import FAILED_VALIDATION, SCHEDULED, ScheduleSpec, Status
from portfire.operator.schedules.runs import Run, manifest, run_name
from portfire.operator.statuses import seconds_of, status_of
from portfire.spec import cron
from portfire.spec.footprint import footprint
from portfire.spec.job import Json
from portfire.spec.manifest.models import Model
from portfire.spec.manifest.reading import parse_application
from portfire.spec.shapes import to_model

_LOOK_AGAIN = 5


class Plan(Struct, kw_only=True):
    status: Status
    """True once the rest is done."""
    replaced: list[Run] = field(default_factory=list)
    start: Json | None = None
    pruned: list[Run] = field(default_factory=list)
    wake: int | None = None


class Reading(Struct):
    spec: ScheduleSpec
    sample: Json
    """A run. Its spec is the template as written."""
    ticks: cron.Ticks
    notes: list[str]


class _Document(Model):
    spec: ScheduleSpec


def plan(
    schedule: Resource,
    runs: Sequence[Run],
    latest: Run | None,
    stopping: Sequence[str],
    now: int,
    local: tzinfo,
) -> Plan:
    """`latest` is the newest run ever seen. `stopping` names the drivers that live on after their runs."""
    status = with_unrecorded(status_of(schedule, Status), latest, now)
    try:
        reading = read(schedule, now, local)
    except InvalidInput as error:
        return Plan(status=replace(status, schedule_state=FAILED_VALIDATION, reason=str(error)))

    spec, ticks, notes = reading.spec, reading.ticks, reading.notes
    planned = Plan(status=status)
    if not spec.suspend:
        due = _due(schedule, status, ticks, now)
        unfinished = [run for run in runs if not run.ended and not run.deleting]
        if due > now:
            planned.wake = due
        elif unfinished and spec.concurrency_policy == "Forbid":
            notes.append(f"the next run waits for {min(run.name for run in unfinished)} to end")
        elif (unfinished or stopping) and spec.concurrency_policy != "Allow":
            planned.replaced, planned.wake = unfinished, now + _LOOK_AGAIN
            notes.append(
                f"the next run waits for {min(stopping or [run.name for run in unfinished])} to stop"
            )
        else:
            planned.start = manifest(schedule, reading.sample["spec"], due)
            status = replace(
                status, last_run=timestamp(now), last_run_name=run_name(schedule.metadata.name, due)
            )
            planned.wake = due = ticks.after(now, origin=now)
        status = replace(status, next_run=timestamp(due))

    newest_first = sorted(runs, key=lambda run: (run.created, run.name), reverse=True)
    kept = {}
    for state, limit in (
        (COMPLETED, spec.successful_run_history_limit),
        (FAILED, spec.failed_run_history_limit),
    ):
        ended = [run for run in newest_first if run.state == state and not run.deleting]
        kept[state] = [run.name for run in ended[:limit]]
        planned.pruned += [run for run in ended[limit:] if run.name != status.last_run_name]
    planned.status = replace(
        status,
        schedule_state=SCHEDULED,
        reason="; ".join(notes),
        past_successful_run_names=kept[COMPLETED],
        past_failed_run_names=kept[FAILED],
    )
    return planned


def read(schedule: Resource, now: int, local: tzinfo) -> Reading:
    """Raises InvalidInput, also for a template whose fields no run could read."""
    written = msgspec.json.decode(schedule.spec)
    if written.get("concurrencyPolicy") == "":  # what a Helm chart renders for a value that is unset
        del written["concurrencyPolicy"]
    document, _ = to_model({"spec": written}, _Document, schedule.metadata.name)
    spec, sample = document.spec, manifest(schedule, written["template"], now)
    footprint(parse_application(sample, "spec.template"))
    return Reading(spec, sample, *cron.parse(spec.schedule, spec.time_zone, local))


def with_unrecorded(status: Status, latest: Run | None, now: int) -> Status:
    """Makes up for a status write that was lost after a run was created."""
    if not latest or not (seconds_of(status.last_run) or 0) < latest.tick <= now:
        return status
    started = max(latest.tick, min(latest.created, now))
    return replace(status, last_run=timestamp(started), last_run_name=latest.name)


def _due(schedule: Resource, status: Status, ticks: cron.Ticks, now: int) -> int:
    """The first tick that has not run. However late it is, it names the run, so a repeat is harmless."""
    last, promised, born = seconds_of(status.last_run), seconds_of(status.next_run), created(schedule)
    edited = schedule.metadata.generation > 1
    if promised is None:
        since = now if edited or status.schedule_state else born
    elif not edited and promised > (last or 0):
        return promised
    else:
        # This gives `promised` again if it is still the schedule's next tick, so edits need no record.
        since = min(promised - 1, now)
    return ticks.after(max(since, last or 0), origin=last or born)

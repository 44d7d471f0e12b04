"""Works out what a new deployment starts from, and what it keeps of the one that it replaces."""

import os
import time

from msgspec.structs import replace

from portfire.engine.triggers.context import Deployed
from portfire.engine.triggers.place import Unreachable
from portfire.errors import InvalidInput
from portfire.workflows.blueprint import Blueprint, Facts
from portfire.workflows.facts import filled
from portfire.workflows.triggering import outputs
from portfire.workflows.triggering.deployment import Arrival, Deployment, Progress, arrival_of, usual_max_runs
from portfire.workflows.triggering.messages import Deploy
from portfire.workflows.triggering.names import shown


def fresh_record(deploy: Deploy, home: str) -> Deployment:
    """May block, as it follows links."""
    blueprint, now = deploy.blueprint, time.time()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Deployment(
        name=blueprint.name,
        deployed_at=now,
        max_runs=deploy.max_runs or usual_max_runs(blueprint, cores),
        triggers={
            name: Progress(
                int(now), outputs.lasting(blueprint, each, home, os.path.realpath) if each.files else []
            )
            for name, each in blueprint.triggers.items()
        },
    )


def already_there(new: Deployed, old: Deployed | None, name: str) -> list[Arrival]:
    """The files that are to get no run. One that the old trigger would have taken is still owed one."""
    trigger, place = new.blueprint.triggers[name], new.place(name)
    try:
        files = list(place.changes())
        if place.problem:  # what it hides would look new once it could be read
            raise Unreachable(f"{place.problem}; make it readable, or name it in ignore")
    except Unreachable as error:
        hint = "" if trigger.in_bucket else _remedy(trigger.files or "")
        raise InvalidInput(f"{new.blueprint.file}: triggers.{name}.files: {error}{hint}") from None
    if trigger.existing:
        return []
    there = (arrival_of(name, trigger, file) for file in files if not trigger.marker or place.marked(file))
    return [arrival for arrival in there if not (old and old.path_of(arrival))]


def _remedy(folder: str) -> str:
    if os.path.isfile(folder):
        return "; name the folder that holds it, and give its own name as pattern"
    # Made here, a folder that is only unmounted would seem empty, and all its files new later on.
    return "" if os.path.exists(folder) else "; create or mount the folder, and deploy again"


def carry_over(old: Deployed, new: Deployed) -> list[str]:
    """Returns what the caller should be told."""
    new.record.paused, new.record.reason = old.record.paused, old.record.reason
    batch, waiting, notes = new.journal.batch, old.stored.counts("waiting"), []
    for name, before in old.record.triggers.items():
        if name in old.schedules and name in new.schedules:
            if old.schedules[name] == new.schedules[name]:
                new.record.triggers[name] = replace(before, refusal=None)
        elif name in old.selections and name in new.selections:
            new.stored.forget(batch, name, "refused")  # they may start now
            if new.blueprint.triggers[name].existing:
                new.stored.forget(batch, name, "existing")
            if new.blueprint.triggers[name].outputs is not None:
                new.stored.forget(batch, name, "own")
        else:
            new.stored.forget(batch, name)
            if name in waiting:
                notes.append(f"the trigger {name} is gone, and with it {waiting[name]} run(s) that waited")
            continue
        new.record.triggers[name].last_run = before.last_run
    return notes


def warnings(deployed: Deployed, there: dict[str, list[Arrival]]) -> list[str]:
    notes = [
        f"{name} skips {len(files):,} file(s) that are there already; `portfire workflow backfill` runs them"
        for name, files in there.items()
        if files
    ]
    for name, progress in deployed.record.triggers.items():
        if progress.own:
            notes.append(
                f"{name} skips what seems to be the workflow's own: {shown(', '.join(progress.own))}"
            )
    if deployed.schedules and (problem := _problem_without_file(deployed.blueprint)):
        notes.append(f"{' and '.join(deployed.schedules)} will not be able to start a run: {problem}")
    if deployed.record.paused:
        notes.append("it is still paused; `portfire workflow resume` starts it")
    return notes


def _problem_without_file(blueprint: Blueprint) -> str | None:
    try:
        filled(blueprint, Facts(run="run", scratch="/scratch", time="2000-01-01T00:00:00+00:00"))
    except InvalidInput as error:
        return str(error)
    return None

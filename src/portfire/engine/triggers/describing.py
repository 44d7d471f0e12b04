"""Deployments as clients are shown them."""

import time
from datetime import UTC, datetime
from itertools import islice

from portfire.engine.triggers.active import Active
from portfire.engine.triggers.context import Deployed
from portfire.workflows.triggering import times
from portfire.workflows.triggering.deployment import subject_of
from portfire.workflows.triggering.messages import DeploymentStatus, LastRun, TriggerStatus
from portfire.workflows.triggering.names import shown

_NAMED = 10


def status(deployed: Deployed, active: Active | None) -> DeploymentStatus:
    record = deployed.record
    return DeploymentStatus(
        name=record.name,
        file=deployed.blueprint.file,
        paused=record.paused,
        max_runs=record.max_runs,
        deployed_at=datetime.fromtimestamp(record.deployed_at, UTC),
        triggers=[_trigger(deployed, active, name) for name in record.triggers],
    )


def _trigger(deployed: Deployed, active: Active | None, name: str) -> TriggerStatus:
    record, trigger, ticks = deployed.record, deployed.blueprint.triggers[name], deployed.schedules.get(name)
    progress, watcher = record.triggers[name], active.watchers.get(name) if active else None
    incomplete = watcher.settling.files if watcher else {}
    next_time = None
    if ticks and not record.paused:
        next_time = datetime.fromtimestamp(times.following(ticks, int(time.time())), ticks.zone)
    failure = (active and active.fault) or (watcher and watcher.problem) or None
    next_up = [each.subject for each in deployed.stored.waiting([name], _NAMED)]
    next_up += [subject_of(trigger.files, path) for path in islice(incomplete, _NAMED - len(next_up))]
    run = deployed.conductor.find(progress.last_run) if progress.last_run else None
    return TriggerStatus(
        name=name,
        state="paused" if record.paused else "failing" if failure else "active",
        cron=trigger.cron,
        time_zone=str(ticks.zone) if ticks else None,
        files=trigger.files,
        pattern=trigger.pattern,
        outputs=[*progress.own, *(trigger.outputs or ())],
        next_time=next_time,
        waiting=deployed.stored.counts("waiting").get(name, 0),
        incomplete=len(incomplete),
        next_up=[shown(subject.decode(errors="surrogateescape")) for subject in next_up],
        running=sum(each.trigger == name for each in deployed.running),
        last_run=LastRun(run.id, run.state, run.facts.file or run.facts.time) if run else None,
        problems=list(filter(None, (record.reason, failure, *_past_problems(deployed, name)))),
    )


def _past_problems(deployed: Deployed, name: str) -> list[str]:
    progress, problems = deployed.record.triggers[name], []
    refused = deployed.stored.counts("refused").get(name, 0)
    if progress.refusal and (refused or name in deployed.schedules):
        others = f" (and {refused - 1:,} more)" if refused > 1 else ""
        problems.append(f"no run could start for {progress.refusal}{others}")
    if progress.missed:
        problems.append(f"with no server, it missed the times from {progress.missed}; backfill runs them")
    return problems

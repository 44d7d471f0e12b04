"""The job that a group of steps runs as."""

import json
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from portfire.driver.protocol import Brief, Order, to_arguments
from portfire.spec import policy
from portfire.spec.job import RUN, JobSpec
from portfire.workflows.blueprint import Blueprint, Group, Step
from portfire.workflows.knots import inputs_of
from portfire.workflows.run import Run

_OWN_FOLDER = "_portfire"
"""Spark leaves out names that start so, should a step read the whole scratch location."""


class GroupJob(Struct):
    spec: JobSpec
    plain: bool
    ledger: bool


def job_for(run: Run, blueprint: Blueprint, group: Group, own_ledger: str) -> GroupJob:
    """`own_ledger` is a folder on the server's machine."""
    first = group.steps[0]
    base, origin = blueprint.bases[first.base], f"{blueprint.file}: {first.name}"
    in_orders = (json.dumps(secret)[1:-1] for secret in blueprint.secrets)
    secrets, place = sorted({*blueprint.secrets, *in_orders}), base.spec.place | {RUN: run.id}
    spec = replace(base.spec.overlaid(group.size, origin), secrets=secrets, place=place)
    if first.kind == "jar":
        own = {policy.RETRIES: str(first.retries), policy.RETRY_INTERVAL: f"{first.retry_interval:f}s"}
        own |= {policy.TIMEOUT: f"{first.timeout:f}s"} if first.timeout else {}
        spec = spec.overlaid(first.session | own, origin)
        return GroupJob(replace(spec, arguments=first.arguments), plain=True, ledger=False)
    if first.alone and base.here:
        # It may set what a JVM reads only once, and is likely to leave an engine unfit for the next job.
        spec = spec.overlaid({policy.COLD: "true"}, origin)
    shared = f"{run.facts.scratch}/{_OWN_FOLDER}/ledger" if blueprint.scratch else None
    inside = {step.name for step in group.steps}
    taken = {name for step in group.steps for name in inputs_of(step)} - inside
    brief = Brief(
        ledger=own_ledger if base.here else shared,
        alone=bool(first.alone),
        saved={name: _saved_at(run, name) for name in sorted(taken)},
        orders=[_order(run, step, inside) for step in group.steps],
    )
    return GroupJob(replace(spec, arguments=to_arguments(brief)), plain=False, ledger=bool(brief["ledger"]))


def _order(run: Run, step: Step, inside: set[str]) -> Order:
    record = run.steps[step.name]
    assert step.kind != "jar"
    return Order(
        name=step.name,
        kind=step.kind,
        source=step.source,
        entry=step.entry,
        arguments=step.arguments,
        values=step.values,
        session=step.session,
        after=[name for name in step.after if name in inside],
        inputs=step.inputs,
        save_to=_saved_at(run, step.name) if step.checkpoint else None,
        first_try=record.first_try,
        last_try=record.last_try,
        asked=record.asked,
        retry_interval=step.retry_interval,
        timeout=step.timeout,
    )


def _saved_at(run: Run, step: str) -> str:
    # Spark would read a fan-out's brackets as a pattern, and Hadoop an escape's `%` in more ways than one.
    return f"{run.facts.scratch}/{_OWN_FOLDER}/results/step-{quote(step, safe='').replace('%', '+')}"

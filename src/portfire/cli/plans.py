"""A plan, described for `--json` and drawn for people. Secrets are masked."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from portfire.spec.masking import mask_arguments, mask_known, mask_text, mask_value
from portfire.spec.units import show_seconds
from portfire.workflows import sizes
from portfire.workflows.blueprint import Blueprint, Facts, Kind, Step
from portfire.workflows.facts import filled
from portfire.workflows.fusion import plan
from portfire.workflows.knots import inputs_of

_MOST_DRAWN = 6
"""Of one fan-out's steps."""
_MOST_LANES = 12


class PlannedStep(Struct):
    name: str
    kind: Kind
    source: str
    function: str | None
    arguments: list[str]
    parameters: dict[str, Any]
    conf: dict[str, str]
    after: list[str]
    inputs: list[str]
    saved: bool
    saved_for: list[str]
    """The steps of other groups that take its result."""
    alone: str | None
    seconds: float | None


class PlannedGroup(Struct):
    target: str
    size: dict[str, str]
    cut: str
    after: list[int]
    """The groups, counted from 1, that hold steps for which it waits."""
    steps: list[PlannedStep]


class Plan(Struct):
    name: str
    groups: list[PlannedGroup]


def described(blueprint: Blueprint, facts: Facts, seconds: Mapping[str, float]) -> Plan:
    unknown = Facts(run="<run>", scratch="<scratch>", time="<the time>", file="<file>", file_size=0)
    blueprint = filled(
        blueprint, replace(unknown, file=facts.file or unknown.file, file_size=facts.file_size or 0)
    )
    secrets = set(blueprint.secrets)
    groups = plan(blueprint, blueprint.steps, seconds)
    number_of = {step.name: number for number, group in enumerate(groups, 1) for step in group.steps}
    takers: dict[str, list[str]] = {}
    for step in blueprint.steps:
        for name in inputs_of(step):
            if number_of[name] != number_of[step.name]:
                takers.setdefault(name, []).append(step.name)
    planned = [
        PlannedGroup(
            blueprint.bases[group.steps[0].base].target,
            group.size,
            group.cut,
            sorted({number_of[name] for step in group.steps for name in step.after} - {number}),
            [_step(step, takers.get(step.name, []), seconds.get(step.name), secrets) for step in group.steps],
        )
        for number, group in enumerate(groups, 1)
    ]
    return Plan(blueprint.name, planned)


def _step(step: Step, takers: list[str], seconds: float | None, secrets: set[str]) -> PlannedStep:
    return PlannedStep(
        step.name,
        step.kind,
        mask_text(step.source),
        step.entry,
        mask_arguments(step.arguments, secrets),
        _masked("", step.values, secrets),
        _masked("", step.session, secrets),
        step.after,
        list(inputs_of(step)),
        step.checkpoint,
        takers,
        step.alone,
        seconds,
    )


def _masked(name: str, value: Any, secrets: set[str]) -> Any:
    """Also hides the values of secret parameters wherever they were put."""
    if isinstance(value, dict):
        return {key: _masked(f"{name}.{key}", inner, secrets) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(name, inner, secrets) for inner in value]
    masked = mask_value(name, mask_known(str(value), secrets))
    return value if masked == str(value) else masked


def drawn(plan: Plan) -> Iterator[str]:
    steps = sum(len(group.steps) for group in plan.groups)
    yield f"{plan.name}: {_count(steps, 'step')} in {_count(len(plan.groups), 'Spark application')}"
    for number, group in enumerate(plan.groups, 1):
        after = f", after {_some([str(each) for each in group.after])}" if group.after else ""
        yield ""
        yield f"Group {number} on {group.target}{after}{_size(group.size)}"
        first = group.steps[0]
        if cut := group.cut or (first.alone and f"{first.name} runs alone: {first.alone}"):
            yield f"  cut: {cut}"
        yield from _graph(group.steps)


def _graph(steps: list[PlannedStep]) -> Iterator[str]:
    """One row for each step, indented by how many of the group's steps must run before it in turn."""
    depth: dict[str, int] = {}
    fans: dict[str, list[PlannedStep]] = {}
    for step in steps:
        depth[step.name] = max((depth[name] + 1 for name in step.after if name in depth), default=0)
        fans.setdefault(step.name.partition("[")[0], []).append(step)
    rows = []
    for stem, members in fans.items():
        folded = len(members) > _MOST_DRAWN
        for step in members[:1] if folded else members:
            name = f"{stem}[{len(members)} items]" if folded else step.name
            after = (
                list(dict.fromkeys(name for each in members for name in each.after)) if folded else step.after
            )
            rows.append(("  " * min(depth[step.name], _MOST_LANES) + name, _remarks(step, after)))
    width = max(len(name) for name, _ in rows)
    yield from (f"  {name:{width}}  {remarks}".rstrip() for name, remarks in rows)


def _remarks(step: PlannedStep, after: list[str]) -> str:
    remarks = [f"<- {_some(after)}"] if after else []
    if step.saved:
        remarks.append(f"(saved for {_some(step.saved_for)})" if step.saved_for else "(saved)")
    if step.seconds is not None:
        remarks.append(f"(took {show_seconds(step.seconds)})")
    return " ".join([f"{step.kind:8}", *remarks])


def _size(size: dict[str, str]) -> str:
    words = {
        sizes.INSTANCES: "executors",
        sizes.DYNAMIC: "dynamic allocation",
        **{key: key.rpartition(".")[2] for key in (sizes.LEAST, sizes.INITIAL, sizes.MOST)},
    }
    parts = [
        f"{words.get(key, key.removeprefix('spark.').replace('.', ' '))} {size[key]}" for key in sorted(size)
    ]
    return f": {', '.join(parts)}" if parts else ""


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_DRAWN
    return ", ".join(names[:_MOST_DRAWN]) + (f" and {more} more" if more > 0 else "")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"

"""Says why each group is not part of an earlier one. Settings are named, and their values never shown."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from portfire.spec import policy
from portfire.spec.conf import K8S
from portfire.spec.job import JobSpec
from portfire.spec.masking import is_secret
from portfire.workflows.blueprint import Base, Blueprint, Step
from portfire.workflows.knots import MAX_GROUP_BYTES, MAX_GROUP_STEPS, Knot

IMAGE = f"{K8S}.container.image"
SERVICE_ACCOUNT = f"{K8S}.authenticate.driver.serviceAccountName"
BUILDER = "the builder at "
"""Starts the origin of a setting that a script makes."""

_PY_FILES = "spark.submit.pyFiles"
_WORDS = {
    _PY_FILES: "pyFiles",
    "spark.files": "files",
    IMAGE: "image",
    SERVICE_ACCOUNT: "service account",
    f"{K8S}.namespace": "namespace",
    policy.QUEUE: "queue",
    policy.PRIORITY: "priority",
    "spark.jars": "jars",
    "spark.jars.packages": "packages",
}
_MOST_NAMED = 3
_BUNDLE = re.compile(r"[^,]*portfire-[0-9a-f]+\.zip,?")


class Wait(NamedTuple):
    step: str
    awaited: str


class Gathered(Struct):
    """A group, before it is cut by size."""

    knots: list[Knot]
    due: float
    longest_wait: Wait | None
    full: bool

    @property
    def first(self) -> Step:
        return self.knots[0].first


def reasons(blueprint: Blueprint, groups: list[Gathered]) -> Iterator[str]:
    number_of = {step.name: number for number, group in enumerate(groups) for step in _steps(group)}
    last_sharing: dict[int, int] = {}
    """For each base, the latest group on it that takes more than one step."""
    for number, group in enumerate(groups):
        first = group.first
        if not number:
            yield ""
        elif first.alone:
            yield f"{first.name} runs alone: {first.alone}"
        elif not blueprint.fuse:
            yield "fusion is off"
        elif (earlier := last_sharing.get(first.base)) is not None:
            waits = (Wait(step.name, name) for step in _steps(group) for name in step.after)
            between = next(
                (each for each in waits if earlier < number_of.get(each.awaited, 0) < number), None
            )
            yield _apart(group, groups[earlier], between)
        elif last_sharing:
            other = groups[max(last_sharing.values())].knots[-1].steps[-1]
            yield _difference(first, other, blueprint.bases[first.base], blueprint.bases[other.base])
        else:
            yield "the steps before it run alone"
        if not first.alone:
            last_sharing[first.base] = number


def _steps(group: Gathered) -> Iterator[Step]:
    return (step for knot in group.knots for step in knot.steps)


def _apart(group: Gathered, earlier: Gathered, between: Wait | None) -> str:
    """Why steps that could share the application of the `earlier` group do not."""
    if wait := between or (not earlier.full and group.due > earlier.due and group.longest_wait):
        free = earlier.first.name
        return f"{wait.step} waits for {wait.awaited}, which runs in another job, and {free} does not"
    if not earlier.full and (wait := earlier.longest_wait):
        return f"{group.first.name} need not wait for {wait.awaited}, as {wait.step} must"
    return f"a job takes at most {MAX_GROUP_STEPS} steps and {MAX_GROUP_BYTES // 1000} kB of arguments"


def _difference(step: Step, other: Step, own: Base, others: Base) -> str:
    if own.target != others.target:
        return f"{step.name} runs on {own.target}, and {other.name} on {others.target}"
    conf, other_conf = _stated(own.spec), _stated(others.spec)
    origins = others.spec.origins | own.spec.origins
    keys = sorted(key for key in conf | other_conf if conf.get(key) != other_conf.get(key))
    words = [_named(key, origins.get(key, "")) for key in keys[:_MOST_NAMED]]
    more = f" and {len(keys) - _MOST_NAMED} more" if len(keys) > _MOST_NAMED else ""
    return (
        f"{step.name} differs from {other.name} in {', '.join(words) or 'how its settings are written'}{more}"
    )


def _stated(spec: JobSpec) -> dict[str, str]:
    """Each base has a bundle of its own, which is no reason."""
    return spec.conf | {_PY_FILES: _BUNDLE.sub("", spec.conf.get(_PY_FILES, ""))}


def _named(key: str, origin: str) -> str:
    word = _WORDS.get(key, f"the secret {key}" if is_secret(key) else key)
    return f"{word} ({origin.removeprefix(BUILDER)})" if origin.startswith(BUILDER) else word

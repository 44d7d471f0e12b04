"""The sets of steps that no cut may part: functions that hand each other unsaved results."""

import json
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from portfire.workflows import graph
from portfire.workflows.blueprint import Step

MAX_GROUP_STEPS = 500
MAX_GROUP_BYTES = 500_000
"""Of the runner's arguments, which must fit in a command line and in a pod's description."""

_ORDER_BYTES = 350
_LOCATION_BYTES = 120
_SAVED_WEIGHT = 4
"""The places of all the saved results that a group reads make one word, which may have only 128 KiB."""


class Knot(Struct, eq=False):
    """One step; or linked functions, with whatever must run between them."""

    steps: list[Step]
    bytes: int
    needs: list["Knot"]
    followers: list["Knot"]
    number: int
    """Higher than that of each knot that it needs."""

    @property
    def first(self) -> Step:
        return self.steps[0]


def inputs_of(step: Step) -> Iterator[str]:
    for each in step.inputs:
        yield from [each] if isinstance(each, str) else each


def can_share(one: Step, other: Step) -> bool:
    return one.base == other.base and not one.alone and not other.alone


def knots_of(steps: Sequence[Step], fuse: bool) -> list[Knot]:
    """In an order in which they can run. Functions that cannot be kept together are left untied."""
    by_name = {step.name: step for step in steps}
    place = {name: number for number, name in enumerate(by_name)}
    needs = {step.name: [name for name in step.after if name in by_name] for step in steps}
    # With a hand-over as a need both ways, a cycle is exactly what must stay together.
    ties = {name: list(names) for name, names in needs.items()}
    for step in steps if fuse else ():
        for name in inputs_of(step):
            if name in by_name and not by_name[name].checkpoint and can_share(by_name[name], step):
                ties[name].append(step.name)
    knots: list[Knot] = []
    knot_of: dict[str, Knot] = {}
    for component in graph.components(ties):
        members = [by_name[name] for name in sorted(component, key=place.__getitem__)]
        weights = {step.name: _bytes(step) for step in members}
        for part in _parts(members, weights):
            needed = dict.fromkeys(knot_of[n] for step in part for n in needs[step.name] if n in knot_of)
            knot = Knot(part, sum(weights[step.name] for step in part), list(needed), [], len(knots))
            for other in needed:
                other.followers.append(knot)
            knot_of |= {step.name: knot for step in part}
            knots.append(knot)
    return knots


def _parts(members: list[Step], weights: Mapping[str, int]) -> list[list[Step]]:
    fits = len(members) <= MAX_GROUP_STEPS and sum(weights.values()) <= MAX_GROUP_BYTES
    whole = fits and all(can_share(members[0], step) for step in members)
    return [members] if whole else [[step] for step in members]


def _bytes(step: Step) -> int:
    """About what the step adds to its job's arguments."""
    told = (step.name, step.source, step.entry, step.arguments, step.values, step.session, step.inputs)
    saved = _SAVED_WEIGHT * sum(_LOCATION_BYTES + 2 * len(name) for name in inputs_of(step))
    return _ORDER_BYTES + len(json.dumps([told, step.after[:MAX_GROUP_STEPS]])) + saved

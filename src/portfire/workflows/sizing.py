"""Whether steps that differ in size are better off in one application or in two."""

from collections.abc import Iterator, Mapping
from heapq import heappop, heappush

from msgspec import Struct

from portfire.spec.units import show_seconds
from portfire.workflows.blueprint import Base, Group, Step
from portfire.workflows.knots import Knot
from portfire.workflows.sizes import capacity, largest
from portfire.workflows.timing import UNTIMED_STEP, chained, start_seconds


class _Stretch(Struct):
    """Steps of one size, which can run without a change of size between them."""

    steps: list[Step]
    size: dict[str, str]
    seconds: float
    used: float
    """In capacity times seconds."""


def split_by_size(base: Base, knots: list[Knot], seconds: Mapping[str, float]) -> list[Group]:
    """Each stretch joins the group before it, unless that idles more capacity than a start would hold."""
    steps = [step for knot in knots for step in knot.steps]
    if base.here or all(step.sizes == steps[0].sizes for step in steps):  # an idle heap costs nothing
        return [Group(steps, largest(base.spec, map(_size, steps)), "")]
    first, *rest = _stretches(base, knots, seconds)
    groups, joined, held = [Group(first.steps, first.size, "")], [first], capacity(base.spec, first.size)
    for stretch in rest:
        size = largest(base.spec, [groups[-1].size, stretch.size])
        whole, own = capacity(base.spec, size), capacity(base.spec, stretch.size)
        idle = _idle([stretch], whole) - _idle([stretch], own)
        idle += _idle(joined, whole) - _idle(joined, held) if whole != held else 0
        if idle <= start_seconds(base) * whole:
            groups[-1].steps += stretch.steps
            groups[-1].size, held = size, whole
            joined.append(stretch)
            continue
        cut = (
            f"{stretch.steps[0].name} needs another size than {joined[-1].steps[-1].name}: sharing the"
            f" larger would waste {show_seconds(idle / whole)} of it, to save a start of"
            f" {show_seconds(start_seconds(base))}"
        )
        groups.append(Group(stretch.steps, stretch.size, cut))
        joined, held = [stretch], own
    return groups


def _size(step: Step) -> dict[str, str]:
    return step.sizes[0].conf if step.sizes else {}


def _idle(stretches: list[_Stretch], held: float) -> float:
    return sum(max(0, each.seconds * held - each.used) for each in stretches)


def _stretches(base: Base, knots: list[Knot], seconds: Mapping[str, float]) -> Iterator[_Stretch]:
    """In an order in which they can run, staying at each size for as long as a step of that size is ready."""
    inside = {knot.number: knot for knot in knots}
    unmet = {knot: sum(each.number in inside for each in knot.needs) for knot in knots}
    ready: dict[tuple[tuple[str, str], ...], list[int]] = {}

    def offer(knot: Knot) -> None:
        size = largest(base.spec, map(_size, knot.steps))
        heappush(ready.setdefault(tuple(sorted(size.items())), []), knot.number)

    for knot in knots:
        if not unmet[knot]:
            offer(knot)
    while ready:
        key, members = next(iter(ready)), []
        while ready[key]:
            members.append(knot := inside[heappop(ready[key])])
            for other in filter(unmet.__contains__, knot.followers):
                unmet[other] -= 1
                if not unmet[other]:
                    offer(other)
        del ready[key]
        steps = [step for knot in members for step in knot.steps]
        work = sum(seconds.get(step.name, UNTIMED_STEP) for step in steps)
        span = max(chained(steps, seconds, UNTIMED_STEP).values())
        yield _Stretch(steps, dict(key), span, work * capacity(base.spec, dict(key)))

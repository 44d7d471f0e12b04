"""Whether steps that differ in size are better off in one application or in two."""

from collections.abc import Iterator, Mapping
from heapq import heappop, heappush
from itertools import pairwise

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


class _Block(Struct):
    """Stretches in a row, which would share an application."""

    stretches: list[_Stretch]
    size: dict[str, str]
    held: float
    idle: float

    @classmethod
    def of(cls, base: Base, stretches: list[_Stretch], size: dict[str, str]) -> "_Block":
        held = capacity(base.spec, size)
        return cls(stretches, size, held, sum(max(0, each.seconds * held - each.used) for each in stretches))


class _Join(Struct):
    block: _Block
    waste: float
    """How much more is idle than in the two blocks that it is made of."""


def split_by_size(base: Base, knots: list[Knot], seconds: Mapping[str, float]) -> list[Group]:
    """Neighbours are joined, the least wasteful first, while a join idles less than a start would hold."""
    steps = [step for knot in knots for step in knot.steps]
    if base.here or all(step.sizes == steps[0].sizes for step in steps):  # an idle heap costs nothing
        return [Group(steps, largest(base.spec, map(_size, steps)), "")]
    start = start_seconds(base)
    blocks = [_Block.of(base, [each], each.size) for each in _stretches(base, knots, seconds)]
    joins = [_join(base, *pair) for pair in pairwise(blocks)]
    while paying := [
        (join.waste, at) for at, join in enumerate(joins) if join.waste <= start * join.block.held
    ]:
        at = min(paying)[1]
        blocks[at : at + 2] = [joins.pop(at).block]
        for side in range(max(at - 1, 0), min(at + 1, len(joins))):
            joins[side] = _join(base, blocks[side], blocks[side + 1])
    groups = [
        Group([step for each in block.stretches for step in each.steps], block.size, "") for block in blocks
    ]
    for (before, group), join in zip(pairwise(groups), joins, strict=True):
        group.cut = (
            f"{group.steps[0].name} needs another size than {before.steps[-1].name}: sharing the larger would"
            f" waste {show_seconds(join.waste / join.block.held)} of it,"
            f" to save a start of {show_seconds(start)}"
        )
    return groups


def _join(base: Base, first: _Block, second: _Block) -> _Join:
    size = largest(base.spec, [first.size, second.size])
    block = _Block.of(base, first.stretches + second.stretches, size)
    return _Join(block, block.idle - first.idle - second.idle)


def _size(step: Step) -> dict[str, str]:
    return step.sizes[0].conf if step.sizes else {}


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

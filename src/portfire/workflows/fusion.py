"""Decides which steps share a Spark application.

Groups are formed one after another, each only from steps whose needs are in it or in earlier ones, so they
cannot form a cycle. A rough clock says when each step's needs will be met, and no group waits longer than
a start would take. Each is then cut where a change of size pays for a start.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush

from msgspec.structs import replace

from portfire.workflows import cuts
from portfire.workflows.blueprint import Blueprint, Group, Step
from portfire.workflows.knots import MAX_GROUP_BYTES, MAX_GROUP_STEPS, Knot, can_share, inputs_of, knots_of
from portfire.workflows.sizing import span, split_by_size, start_seconds


def plan(blueprint: Blueprint, steps: Sequence[Step], seconds: Mapping[str, float]) -> list[Group]:
    """Groups of some steps of a filled blueprint, in an order in which they can run.

    Needs that are not among `steps` count as met. A result that crosses a cut is marked as a checkpoint.
    """
    place = {step.name: number for number, step in enumerate(blueprint.steps)}
    knots = knots_of(sorted(steps, key=lambda step: place[step.name]), blueprint.fuse)
    groups: list[Group] = []
    for members in _Gathering(blueprint, knots, seconds).groups():
        groups += split_by_size(blueprint.bases[members[0].first.base], members, seconds)
    for group in groups:
        group.steps.sort(key=lambda step: place[step.name])
    cuts.explain(blueprint, groups)
    crossing = {name for group in groups for name in _taken_from_outside(group)}
    for group in groups:
        group.steps = [replace(s, checkpoint=True) if s.name in crossing else s for s in group.steps]
    return groups


def _taken_from_outside(group: Group) -> set[str]:
    return {name for step in group.steps for name in inputs_of(step)} - {step.name for step in group.steps}


class _Gathering:
    def __init__(self, blueprint: Blueprint, knots: list[Knot], seconds: Mapping[str, float]) -> None:
        self._blueprint = blueprint
        self._knots = knots
        self._seconds = seconds
        self._unplaced = {knot: len(knot.needs) for knot in knots}
        """For each knot that has no group yet, how many of its needs have none."""
        self._due = dict.fromkeys(knots, 0.0)
        """When its needs in other groups will be met."""
        self._cuts_ahead: dict[Knot, int] = {}
        for knot in reversed(knots):
            ahead = (
                self._cuts_ahead[each] + (not can_share(knot.first, each.first)) for each in knot.followers
            )
            self._cuts_ahead[knot] = max(ahead, default=0)
        self._urgent: list[tuple[int, float, int]] = []
        self._waiting: dict[int, list[tuple[float, int]]] = defaultdict(list)
        """By base, the knots that could join a group, by when they are due."""

    def groups(self) -> list[list[Knot]]:
        for knot in self._knots:
            if not knot.needs:
                self._offer(knot)
        groups = []
        while self._urgent:
            if (seed := self._knots[heappop(self._urgent)[-1]]) in self._unplaced:
                groups.append(self._gather(seed))
        return groups

    def _shares(self, knot: Knot) -> bool:
        return self._blueprint.fuse and not knot.first.alone

    def _offer(self, knot: Knot) -> None:
        # What has the most cuts ahead goes first, which leaves the others more company to wait for.
        heappush(self._urgent, (-self._cuts_ahead[knot], self._due[knot], knot.number))
        if self._shares(knot):
            insort(self._waiting[knot.first.base], (self._due[knot], knot.number))

    def _gather(self, seed: Knot) -> list[Knot]:
        if not self._shares(seed):
            return self._closed([seed], self._place(seed))
        waiting, start = self._waiting[seed.first.base], start_seconds(self._blueprint.bases[seed.first.base])
        del waiting[bisect_left(waiting, (self._due[seed], seed.number))]
        at = until = bisect_left(waiting, (self._due[seed] - start, 0))
        latest = min([self._due[seed], *(due for due, _ in waiting[at : at + 1])]) + start
        members, freed, next_up = list[Knot](), list[Knot](), [seed]
        count = weight = 0
        while next_up or (until < len(waiting) and waiting[until][0] <= latest):
            knot = next_up[-1] if next_up else self._knots[waiting[until][1]]
            count, weight = count + len(knot.steps), weight + knot.bytes
            if members and (count > MAX_GROUP_STEPS or weight > MAX_GROUP_BYTES):
                break
            if next_up:
                next_up.pop()
            else:
                until += 1
            members.append(knot)
            for other in reversed(self._place(knot)):
                joins = can_share(seed.first, other.first) and self._due[other] <= latest
                (next_up if joins else freed).append(other)
        del waiting[at:until]
        return self._closed(members, freed + next_up)

    def _place(self, knot: Knot) -> list[Knot]:
        """Returns the knots whose last need this was."""
        del self._unplaced[knot]
        for other in knot.followers:
            self._unplaced[other] -= 1
        return [other for other in knot.followers if not self._unplaced[other]]

    def _closed(self, members: list[Knot], freed: list[Knot]) -> list[Knot]:
        bases = self._blueprint.bases
        base = bases[members[0].first.base]
        end = max(self._due[knot] for knot in members) + span(members, self._seconds)
        for other in (each for knot in members for each in knot.followers if each in self._unplaced):
            # A start on the same target is as likely to be paid by waiting as by not waiting.
            elsewhere = bases[other.first.base].target != base.target
            self._due[other] = max(self._due[other], end + elsewhere * start_seconds(base))
        for knot in freed:
            self._offer(knot)
        return members

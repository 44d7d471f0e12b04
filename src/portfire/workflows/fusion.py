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

from portfire.workflows import cuts, timing
from portfire.workflows.blueprint import Blueprint, Group, Step
from portfire.workflows.cuts import Gathered, Wait
from portfire.workflows.knots import MAX_GROUP_BYTES, MAX_GROUP_STEPS, Knot, can_share, inputs_of, knots_of
from portfire.workflows.sizing import split_by_size


def plan(
    blueprint: Blueprint,
    steps: Sequence[Step],
    seconds: Mapping[str, float],
    under_way: Mapping[str, float] | None = None,
) -> list[Group]:
    """Groups of some steps of a filled blueprint, in an order in which they can run.

    `under_way` has the steps of jobs that have not ended, and how long each has run. Other needs that are not
    among `steps` count as met. A result that crosses a cut is marked as a checkpoint.
    """
    place = {step.name: number for number, step in enumerate(blueprint.steps)}
    knots = knots_of(sorted(steps, key=lambda step: place[step.name]), blueprint.fuse)
    gathering = _Gathering(blueprint, knots, seconds)
    gathering.follow(under_way or {})
    gathered = gathering.groups()
    groups: list[Group] = []
    for each, cut in zip(gathered, cuts.reasons(blueprint, gathered), strict=True):
        first, *rest = split_by_size(blueprint.bases[each.first.base], each.knots, seconds)
        groups += [replace(first, cut=cut), *rest]
    for group in groups:
        group.steps.sort(key=lambda step: place[step.name])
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
        self._longest_wait: dict[Knot, Wait] = {}
        self._awaiting: dict[str, list[tuple[Knot, Step]]] = defaultdict(list)
        for knot in knots:
            for step in knot.steps:
                for name in step.after:
                    self._awaiting[name].append((knot, step))
        self._cuts_ahead: dict[Knot, int] = {}
        for knot in reversed(knots):
            ahead = (
                self._cuts_ahead[each] + (not can_share(knot.first, each.first)) for each in knot.followers
            )
            self._cuts_ahead[knot] = max(ahead, default=0)
        self._urgent: list[tuple[int, float, int]] = []
        self._waiting: dict[int, list[tuple[float, int]]] = defaultdict(list)
        """By base, the knots that could join a group, by when they are due."""

    def follow(self, under_way: Mapping[str, float]) -> None:
        steps = [step for step in self._blueprint.steps if step.name in under_way]
        for name, end in timing.ends_in_a_job(steps, timing.left_of(under_way, self._seconds)).items():
            for knot, step in self._awaiting[name]:
                self._wait(knot, Wait(step.name, name), end)

    def groups(self) -> list[Gathered]:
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

    def _gather(self, seed: Knot) -> Gathered:
        if not self._shares(seed):
            return self._closed([seed], self._place(seed), full=False)
        waiting = self._waiting[seed.first.base]
        start = timing.start_seconds(self._blueprint.bases[seed.first.base])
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
        return self._closed(
            members, freed + next_up, full=count > MAX_GROUP_STEPS or weight > MAX_GROUP_BYTES
        )

    def _place(self, knot: Knot) -> list[Knot]:
        """Returns the knots whose last need this was."""
        del self._unplaced[knot]
        for other in knot.followers:
            self._unplaced[other] -= 1
        return [other for other in knot.followers if not self._unplaced[other]]

    def _closed(self, members: list[Knot], freed: list[Knot], full: bool) -> Gathered:
        bases, first = self._blueprint.bases, members[0].first
        last = max(members, key=self._due.__getitem__)
        ends = timing.ends_in_a_job([step for knot in members for step in knot.steps], self._seconds)
        whole = max(ends.values())
        for name in ends:
            for knot, step in self._awaiting[name]:
                # On the same target, a start is paid whether the follower's company waits or not.
                elsewhere = bases[step.base].target != bases[first.base].target
                begin = self._due[last] + elsewhere * timing.start_seconds(bases[first.base])
                # What was left out only for want of room goes on in one piece.
                self._wait(
                    knot, Wait(step.name, name), begin + (whole if can_share(first, step) else ends[name])
                )
        for knot in freed:
            self._offer(knot)
        return Gathered(members, self._due[last], self._longest_wait.get(last), full)

    def _wait(self, knot: Knot, wait: Wait, until: float) -> None:
        if knot in self._unplaced and until > self._due[knot]:
            self._due[knot], self._longest_wait[knot] = until, wait

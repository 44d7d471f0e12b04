"""The rough times by which fusion weighs a wait or an idle executor against a start."""

from collections.abc import Iterable, Mapping

from portfire.workflows.blueprint import Base, Step

LOCAL_START = 10
CLUSTER_START = 30
UNTIMED_STEP = 10
"""When sizes are weighed. A wrong guess there costs some capacity."""
UNTIMED_JOB = 60
"""When waits are weighed. A wrong guess there could cost hours, so this is longer than any start."""


def start_seconds(base: Base) -> float:
    return LOCAL_START if base.here else CLUSTER_START


def chained(steps: Iterable[Step], seconds: Mapping[str, float], untimed: float) -> dict[str, float]:
    """When each would end if none waited for anything but the others. They must come in running order."""
    ends: dict[str, float] = {}
    for step in steps:
        ready = max((ends.get(name, 0) for name in step.after), default=0)
        ends[step.name] = ready + seconds.get(step.name, untimed)
    return ends


def ends_in_a_job(steps: list[Step], seconds: Mapping[str, float]) -> dict[str, float]:
    doubt = 0 if all(step.name in seconds for step in steps) else UNTIMED_JOB
    return {name: end + doubt for name, end in chained(steps, seconds, 0).items()}


def left_of(spent: Mapping[str, float], seconds: Mapping[str, float]) -> dict[str, float]:
    """A step that is overdue is expected to overrun by as much again."""
    return {name: abs(seconds[name] - time) for name, time in spent.items() if name in seconds}

"""Shows a run while it is waited for: its steps' output as it comes, and their progress on standard error."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime

from portfire.cli.terminal import OutputLost, columns, is_live, one_line, say, write
from portfire.spec.units import show_seconds
from portfire.workflows.messages import Changed, Printed, RunSummary, StepStatus

_COLOURS = {"running": 36, "succeeded": 32, "failed": 31, "killed": 31}
_DIM = 2
_ENDED = ("succeeded", "failed", "killed", "skipped")


def watch_run(frames: Iterable[Printed | Changed]) -> RunSummary:
    """The run as it has finished."""
    board = _Board()
    try:
        for frame in frames:
            if isinstance(frame, Changed):
                run = frame.run
                board.show(run, frame.steps)
            elif frame.data:
                board.erase()
                try:
                    write(1, frame.data)
                except OutputLost as error:
                    say(f"{error}; `portfire logs` has the run's output")
                board.draw()
    finally:
        board.erase()
    return run


def conclude_run(run: RunSummary) -> int:
    if run.state == "succeeded":
        say(f"{run.id} succeeded in {run_time(run)}")
        return 0
    say(describe_run(run))
    if not run.cleaned:
        say(f"`portfire retry {run.id}` carries on from there; {tally(run)}")
    return 1


def describe_run(run: RunSummary) -> str:
    state = "was killed" if run.state == "killed" else run.state if run.finished else f"is {run.state}"
    return f"{run.id} {state}" + (f": {run.reason}" if run.reason else "")


def tally(run: RunSummary) -> str:
    return f"{run.counts.get('succeeded', 0)} of {sum(run.counts.values())} steps done"


def run_time(run: RunSummary) -> str:
    return _time(run.submitted_at, run.ended_at)


def step_time(step: StepStatus) -> str:
    return _time(step.started_at, step.ended_at) if step.started_at else ""


def _time(start: datetime, end: datetime | None) -> str:
    return show_seconds(max(0, ((end or datetime.now(UTC)) - start).total_seconds()))


class _Board:
    """Gives each step a line when it ends. On a terminal, the unfinished ones are redrawn below those."""

    def __init__(self) -> None:
        self._live = is_live(2)
        self._steps: dict[str, StepStatus] = {}
        self._run: RunSummary | None = None
        self._width = 0
        self._drawn = 0

    def show(self, run: RunSummary, changed: list[StepStatus]) -> None:
        self.erase()
        if not run.finished and run.reason and run.reason != (self._run and self._run.reason):
            say(describe_run(run))
        self._run, self._width = run, self._width or min(40, max(len(step.name) for step in changed))
        for step in sorted(changed, key=lambda step: step.ended_at or step.started_at or datetime.now(UTC)):
            before = self._steps.get(step.name)
            if before and (before.state, before.tries) == (step.state, step.tries):
                continue
            if step.state in _ENDED or step.reason or (step.state == "running" and not self._live):
                write(2, self._line(step, None))
        self._steps |= {step.name: step for step in changed}
        self.draw()

    def draw(self) -> None:
        if not (self._live and self._run and not self._run.finished):
            return
        width, height = columns(2) - 1, max(3, (os.get_terminal_size(2).lines or 24) - 3)
        left = [step for step in self._steps.values() if step.state not in _ENDED]
        left.sort(key=lambda step: step.state != "running")
        lines = [self._line(step, width) for step in left[:height]]
        total = f"{self._run.id}: {tally(self._run)}, {run_time(self._run)}"
        write(2, b"".join(lines) + _coloured(total[:width], _DIM) + b"\n")
        self._drawn = len(lines) + 1

    def erase(self) -> None:
        if self._drawn:
            write(2, b"\r\x1b[%dA\x1b[J" % self._drawn)
            self._drawn = 0

    def _line(self, step: StepStatus, width: int | None) -> bytes:
        time = step_time(step) if self._live or step.state != "running" else ""
        notes = ", ".join(filter(None, (f"try {step.tries}" if step.tries > 1 else "", step.reason)))
        text = one_line(f"{step.name:{self._width}}  {step.state:9}  {time:>7}  {notes}").rstrip()[:width]
        if self._live:
            return _coloured(text, _COLOURS.get(step.state, _DIM)) + b"\n"
        return f"portfire: {text}\n".encode(errors="backslashreplace")


def _coloured(text: str, colour: int) -> bytes:
    return b"\x1b[%dm%s\x1b[0m" % (colour, text.encode(errors="backslashreplace"))

"""Shows a job while it is waited for: its output as it comes, and its progress on standard error."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime

from portfire.api import JobSummary, Output, Update
from portfire.cli.terminal import OutputLost, columns, is_live, one_line, say, write
from portfire.spec.units import show_seconds

_ERASE_LINE = b"\r\x1b[K"


def watch(frames: Iterable[Output | Update]) -> JobSummary:
    """The job as it has finished."""
    with _Progress() as progress:
        for frame in frames:
            if isinstance(frame, Update):
                job = frame.job
                progress.show(job)
            else:
                progress.make_way_for(frame)
                try:
                    show_output(frame)
                except OutputLost as error:
                    # Leaving now would report a failure for a job that runs on, and invite a second run.
                    say(f"{error}; `portfire logs` has the job's output")
    return job


def show_output(output: Output) -> bool:
    """Whether anyone still reads it."""
    return write(1 if output.stream == "stdout" else 2, output.data)


def conclude(job: JobSummary) -> int:
    """Says how the job ended, and gives the exit code that stands for it."""
    if job.state == "succeeded":
        say(f"job {job.id} succeeded in {duration(job)}")
        return 0
    say(describe(job))
    return job.exit_code if job.exit_code and 0 < job.exit_code < 256 else 1


def describe(job: JobSummary) -> str:
    state = {"killed": "was killed", "failed": "failed", "succeeded": "succeeded"}.get(job.state)
    return f"job {job.id} {state or f'is {job.state}'}" + (f": {job.reason}" if job.reason else "")


def duration(job: JobSummary) -> str:
    """Of the latest run if it has started, else of the wait."""
    since = job.started_at or job.submitted_at
    return show_seconds(max(0, ((job.ended_at or datetime.now(UTC)) - since).total_seconds()))


class _Progress:
    """Says each new reason once. On a terminal, it also keeps a line of status below the output."""

    def __init__(self) -> None:
        self._live = is_live(2)
        self._drawn = False
        self._mid_line = False
        self._said = ""

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._erase()

    def show(self, job: JobSummary) -> None:
        self._erase()
        if job.finished:
            return
        if job.reason and job.reason != self._said:
            say(describe(job))
        self._said = job.reason
        if self._live and not self._mid_line:
            facts = [f"{name} {value}" for name, value in job.details.items() if name in ("executors", "pod")]
            attempt = [f"attempt {job.attempts}"] if job.attempts > 1 else []
            line = ", ".join([f"{job.id} {job.state} {duration(job)}", *attempt, *sorted(facts)])
            self._drawn = write(2, b"\x1b[2m" + one_line(line)[: columns(2) - 1].encode() + b"\x1b[0m")

    def make_way_for(self, output: Output) -> None:
        self._erase()
        if output.stream == "stderr" or os.isatty(1):
            self._mid_line = not output.data.endswith(b"\n")

    def _erase(self) -> None:
        if self._drawn:
            write(2, _ERASE_LINE)
            self._drawn = False

"""Runs as clients are shown them."""

from collections import Counter

from msgspec.structs import asdict

from portfire.server.views import moment, moment_if_any
from portfire.spec.masking import mask_text
from portfire.workflows.messages import RunStatus, RunSummary, StepStatus
from portfire.workflows.run import Run


def summary(run: Run) -> RunSummary:
    return RunSummary(
        id=run.id,
        name=run.workflow,
        state=run.state,
        reason=run.reason,
        trigger=run.trigger,
        file=run.facts.file and mask_text(run.facts.file),
        time=run.facts.time,
        submitted_at=moment(run.submitted_at),
        ended_at=moment_if_any(run.ended_at),
        counts=dict(Counter(step.state for step in run.steps.values())),
        cleaned=run.cleaned,
    )


def status(run: Run) -> RunStatus:
    return RunStatus(
        **asdict(summary(run)),
        scratch=mask_text(run.facts.scratch),
        retries=run.retries,
        jobs=[launch.job for launch in run.launches],
        steps=steps(run),
    )


def steps(run: Run) -> list[StepStatus]:
    return [
        StepStatus(
            name=name,
            state=step.state,
            reason=step.reason,
            tries=step.tries,
            exit_code=step.exit_code,
            job=step.job,
            started_at=moment_if_any(step.started_at),
            ended_at=moment_if_any(step.ended_at),
        )
        for name, step in run.steps.items()
    ]

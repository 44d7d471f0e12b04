"""A run's way to its end: what each report and each job's end mean for its steps, and what may run next.

Users' code is never rerun unasked. A step that has started, or may have, runs again only within its own
retries or after `portfire retry`.
"""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from portfire.driver.protocol import Report
from portfire.errors import InvalidInput, did_you_mean
from portfire.scheduling.job import Job
from portfire.workflows import fusion
from portfire.workflows.blueprint import Blueprint, Group, Step
from portfire.workflows.knots import inputs_of
from portfire.workflows.run import Launch, Run, StepRun, StepState

_STOPPED: tuple[StepState, ...] = ("failed", "killed", "skipped")
_NAMED = 3
_MANY_GROUPS = 200
"""With more than these to come, a plan is kept while it holds, or each job's end would cost a whole one."""


def fresh_steps(blueprint: Blueprint) -> dict[str, StepRun]:
    return {step.name: StepRun(last_try=1 + step.retries) for step in blueprint.steps}


class Course:
    """Changes its run in place."""

    def __init__(self, run: Run, blueprint: Blueprint, seconds: Mapping[str, float]) -> None:
        """`blueprint` is filled with the run's facts."""
        self.run = run
        self.blueprint = blueprint
        self._seconds = seconds
        self._steps = {step.name: step for step in blueprint.steps}
        self._groups: list[tuple[Group, set[str]]] | None = None
        """Those not launched yet, each with the steps outside it that it waits for."""
        self._reasons: dict[str, str] = {}
        """Of the jobs that have not ended."""

    def ready(self, now: float) -> Iterator[Group]:
        """The groups that can start. The caller says which were `launched` or `refused`."""
        if self.run.unwanted or now < self.run.not_before:
            return
        if self._groups is None:
            self._groups = [(group, _outside(group)) for group in self._planned(now)]
        records = self.run.steps
        for group, awaited in self._groups:
            awaited -= {name for name in awaited if records[name].state == "succeeded"}
            if not awaited and records[group.steps[0].name].state == "waiting":
                yield group

    def launched(self, launch: Launch, group: Group) -> None:
        self.run.launches.append(launch)
        for step in group.steps:
            record = self.run.steps[step.name]
            record.state, record.job, record.saved = "queued", launch.job, step.checkpoint

    def refused(self, group: Group, cause: str) -> None:
        self._groups = None
        for step in group.steps:
            self._stop(step.name, "failed", cause)

    def reported(self, launch: Launch, report: Report) -> None:
        """Reports are read from the first again after a restart, which leads to the same state."""
        if report.get("event") == "closed":
            launch.closed = True
        record = self.run.steps.get(report.get("step", ""))
        if not record or record.job != launch.job or not report.keys() >= {"event", "number", "at"}:
            return
        launch.moved, self.run.state = True, "running"
        number = report["number"]
        record.tries = max(record.tries, number)
        record.alone = report.get("alone") or record.alone
        if report["event"] == "started":
            record.state, record.started_at, record.ended_at = "running", report["at"], None
            record.first_try, record.asked = number, False
            return
        record.first_try, record.ended_at = number + 1, report["at"]
        record.reason, record.exit_code = report.get("message", ""), report.get("exit_code")
        if report["event"] == "succeeded":
            record.state, record.saved = "succeeded", record.saved and not report.get("held")
        else:
            record.state = "queued" if record.asked or number < record.last_try else "failed"

    def job_changed(self, launch: Launch, job: Job, now: float) -> None:
        if launch.plain:
            self._mirror(self.run.steps[launch.steps[0]], job)
        if job.state == "running":
            self.run.state = "running"
        self._reasons[job.id] = job.reason and f"job {job.id}: {job.reason}"
        if job.finished:
            del self._reasons[job.id]
        self.run.reason = next(filter(None, self._reasons.values()), "")
        if not job.finished:
            return
        launch.ended = True
        for name in () if launch.plain else launch.steps:
            if self.run.steps[name].state in ("queued", "running"):
                self._left_over(name, launch, job, now)
        self._recall_lost_results()
        self._groups = self._plan_that_holds(launch)

    def conclude(self, now: float) -> bool:
        """Whether the run has ended."""
        run = self.run
        if run.live or (self._runnable() and not run.unwanted):
            return False
        for name, record in run.steps.items():
            if record.state == "waiting":
                self._stop(name, "killed", "")
        failed = [name for name, record in run.steps.items() if record.state == "failed"]
        if all(record.state == "succeeded" for record in run.steps.values()):
            run.state, run.reason = "succeeded", ""
        elif run.unwanted or not failed:
            run.state, run.reason = "killed", "killed on request"
        else:
            causes = [f"{name}: {run.steps[name].reason}" for name in failed[:_NAMED]]
            more = [f"and {len(failed) - _NAMED} more"] * (len(failed) > _NAMED)
            run.state, run.reason = "failed", "; ".join(causes + more)
        run.ended_at = now
        return True

    def retry(self, again: Collection[str]) -> None:
        """Takes up a finished run, whose blueprint may have been mended. `again` repeats finished steps."""
        run, known = self.run, self.run.steps
        for name in again:
            if not any(_is_of(name, step) for step in self._steps):
                hint = did_you_mean(name, self._steps)
                raise InvalidInput(f"{self.blueprint.file} has no step {name!r}{hint}")
        run.steps = {name: known.get(name) or StepRun() for name in self._steps}
        repeated: set[str] = set()
        for name, step in self._steps.items():
            if repeated.intersection(step.after) or any(_is_of(each, name) for each in again):
                repeated.add(name)
            if name in repeated or run.steps[name].state != "succeeded":
                self._ask_for(step)
        for producer, _ in self._lost_results():
            self._ask_for(producer)
        run.state, run.reason, run.ended_at, run.unwanted = "queued", "", None, False
        run.retries, run.not_before = run.retries + 1, 0
        for name in repeated:  # a success that only the ledger knows of came from the old inputs
            run.steps[name].first_try = run.steps[name].tries + 1

    def _ask_for(self, step: Step) -> None:
        was = self.run.steps[step.name]
        last_try = was.tries + 1 + step.retries
        self.run.steps[step.name] = StepRun(
            tries=was.tries, first_try=was.first_try, last_try=last_try, asked=True, alone=was.alone
        )

    def _planned(self, now: float) -> list[Group]:
        steps = [replace(step, alone=step.alone or self._learnt_alone(step)) for step in self._runnable()]
        under_way = {
            name: now - (record.started_at or now) if record.state == "running" else 0
            for name, record in self.run.steps.items()
            if record.state in ("queued", "running")
        }
        return fusion.plan(self.blueprint, steps, self._seconds, under_way)

    def _plan_that_holds(self, ended: Launch) -> list[tuple[Group, set[str]]] | None:
        waiting = {step.name for step in self._runnable()}
        left = [each for each in self._groups or () if any(step.name in waiting for step in each[0].steps)]
        planned = {step.name for group, _ in left for step in group.steps}
        holds = planned == waiting and waiting.isdisjoint(ended.steps)
        return left if holds and len(left) > _MANY_GROUPS else None

    def _learnt_alone(self, step: Step) -> str | None:
        """A function may hand over results in memory, which ties it to its group."""
        return self.run.steps[step.name].alone if step.kind != "function" else None

    def _runnable(self) -> list[Step]:
        """The waiting steps, once those that can no longer run have been marked."""
        waiting = (step for name, step in self._steps.items() if self.run.steps[name].state == "waiting")
        return [step for step in waiting if not self._skipped(step)]

    def _left_over(self, name: str, launch: Launch, job: Job, now: float) -> None:
        """Decides about a step that had not ended when its job did."""
        step, record = self._steps[name], self.run.steps[name]
        cut_off = record.state == "running"
        outcome = job.attempt.outcome if job.attempt else None
        record.asked = False
        if cut_off:
            record.ended_at = job.ended_at
            if not launch.ledger:  # or the next runner would use its number again, and so have a try to spare
                record.first_try = record.tries + 1
        elif self._skipped(step):
            return
        if job.unwanted:
            self._stop(name, "killed", job.reason)
        elif launch.closed and launch.moved and not cut_off:
            record.state = "waiting"
        elif not launch.moved or (outcome and outcome.kind == "unknown"):  # or that driver may still run it
            self._stop(name, "failed", f"job {job.id}: {job.reason or 'it ended without running the step'}")
        elif launch.ledger and not cut_off:
            record.state = "waiting"  # if it did start, the next runner finds that in the ledger
        else:
            # With no ledger, a step may have started in the instant before the driver died.
            record.tries = max(record.tries, record.first_try)
            what = "cut off" if cut_off else "it may have started, with no `scratch` to record that,"
            self._stop(name, "failed", f"{what} when job {job.id} ended: {job.reason}")
            if not launch.ledger:
                record.first_try = record.tries + 1
            record.cut_offs += 1
            if record.tries < record.last_try and record.cut_offs <= step.retries:
                record.state = "waiting"
                self.run.not_before = max(self.run.not_before, now + step.retry_interval)

    def _skipped(self, step: Step) -> bool:
        """Marks it so, if it depends on a step that will not succeed without `portfire retry`."""
        for name in step.after:
            if self.run.steps[name].state in _STOPPED:
                self._stop(step.name, "skipped", f"needs {name}")
                return True
        return False

    def _recall_lost_results(self) -> None:
        self._runnable()
        for producer, consumer in self._lost_results():
            record = self.run.steps[producer.name]
            if record.tries < record.last_try:
                record.state = "waiting"
            else:
                cause = f"the result of {producer.name} was not saved, and ended with its driver"
                self._stop(consumer.name, "failed", cause)

    def _lost_results(self) -> Iterator[tuple[Step, Step]]:
        """Each unsaved result that a waiting step takes. Those set waiting meanwhile are looked at too."""
        records = self.run.steps
        for consumer in reversed(self.blueprint.steps):
            for name in inputs_of(consumer):
                lost = records[name].state == "succeeded" and not records[name].saved
                if lost and records[consumer.name].state == "waiting":
                    yield self._steps[name], consumer

    def _stop(self, name: str, state: StepState, reason: str) -> None:
        record = self.run.steps[name]
        record.state, record.reason = state, reason

    @staticmethod
    def _mirror(record: StepRun, job: Job) -> None:
        attempt = job.attempt
        record.state = "queued" if job.state == "starting" else job.state
        record.reason, record.ended_at = job.reason, job.ended_at
        record.started_at = attempt.progress.started_at if attempt else None
        record.exit_code = attempt.outcome.exit_code if attempt and attempt.outcome else None
        record.tries = record.first_try - 1 + job.runs + (job.state == "running")
        if job.finished:
            record.first_try = record.tries + 1


def _outside(group: Group) -> set[str]:
    return {name for step in group.steps for name in step.after} - {step.name for step in group.steps}


def _is_of(asked: str, step: str) -> bool:
    """A fan-out's name stands for all its steps."""
    return step == asked or step.startswith(f"{asked}[")

"""What `status`, `logs`, `wait`, `kill`, `retry` and `why` do when given a run."""

import os
from collections.abc import Sequence
from pathlib import Path

from portfire.cli.following import when
from portfire.cli.options import caller, named_config
from portfire.cli.run_watching import conclude_run, describe_run, run_time, step_time, watch_run
from portfire.cli.terminal import print_json, print_line, print_table, say, write
from portfire.client.client import Client
from portfire.client.preparing import find_settings
from portfire.client.runs import Runs, access_for
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec.installation import Submitter
from portfire.workflows.blueprint import Blueprint
from portfire.workflows.messages import Printed, Resume, Watch


def runs() -> Runs:
    return Runs(Client(Home.of_user()))


def status(run_id: str, as_json: bool) -> None:
    run = runs().status(run_id)
    if as_json:
        print_json(run)
        return
    facts = {
        "id": run.id,
        "workflow": run.name,
        "state": run.state,
        "reason": run.reason,
        "trigger": run.trigger,
        "file": run.file,
        "scratch": run.scratch,
        "cleaned": "yes, so it cannot be retried" * run.cleaned,
        "submitted": when(run.submitted_at),
        "ended": when(run.ended_at),
        "time": run_time(run),
    }
    print_table([(f"{label}:", value) for label, value in facts.items() if value])
    print_line("")
    rows = [
        (step.name, step.state, str(step.tries), step_time(step), step.job or "", step.reason)
        for step in run.steps
    ]
    print_table([("STEP", "STATE", "TRIES", "TIME", "JOB", "REASON"), *rows])


def logs(run_id: str, follow: bool, step: str | None) -> None:
    for frame in runs().watch(run_id, Watch(follow=follow, output=True, step=step)):
        if isinstance(frame, Printed) and not write(1, frame.data):
            return


def wait(run_id: str, as_json: bool) -> int:
    server = runs()
    run = watch_run(server.watch(run_id, Watch(follow=True)))
    if as_json:
        print_json(server.status(run_id))
    return conclude_run(run)


def kill(run_id: str, no_wait: bool, as_json: bool) -> int:
    server = runs()
    run = server.kill(run_id)
    if not (no_wait or run.finished):
        for frame in server.watch(run_id, Watch(follow=True)):
            run = run if isinstance(frame, Printed) else frame.run
    if as_json:
        print_json(run)
    else:
        say(describe_run(run))
    return 0


def retry(run_id: str, again: Sequence[str], and_wait: bool, as_json: bool) -> int:
    server = runs()
    before, stored = server.status(run_id), server.source(run_id)
    by = Submitter(Path(stored.folder), caller().environment)
    blueprint = _as_it_is_now(stored, by)
    started = server.retry(run_id, Resume(before.retries, blueprint, access_for(blueprint, by), list(again)))
    for note in started.notes:
        say(f"note: {note}")
    if and_wait:
        watch = Watch(follow=True, output=True, skip_jobs=len(before.jobs))
        return conclude_run(watch_run(server.watch(run_id, watch)))
    if as_json:
        print_json(started.run)
    else:
        say(describe_run(started.run))
        print_line(started.run.id)
    return 0


def current_job(run_id: str) -> str:
    """The job of the run that is most likely to be waiting."""
    run = runs().status(run_id)
    if not run.jobs:
        raise InvalidInput(f"{describe_run(run)}; it has no job")
    running = {step.job for step in run.steps if step.state == "running"}
    queued = (step.job for step in run.steps if step.state == "queued" and step.job not in running)
    return next(queued, None) or run.jobs[-1]


def _as_it_is_now(stored: Blueprint, by: Submitter) -> Blueprint:
    from portfire.client.blueprints import read_blueprint

    if not os.path.exists(stored.file):
        say(f"note: {stored.file} is gone, so the workflow is taken as it was")
        return stored
    home, settings_file = Home.of_user(), Path(stored.settings_file) if stored.settings_file else None
    settings = find_settings(named_config() or settings_file, home)
    return read_blueprint(
        Path(stored.file), stored.given, stored.options, settings, by, home, fuse=stored.fuse
    )

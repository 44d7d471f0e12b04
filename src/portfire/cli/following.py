"""The commands that follow and steer jobs."""

import shlex
from datetime import datetime
from typing import cast

import click

from portfire.api import MAX_LISTED, JobStatus, JobSummary, Output, Retry, Search, Site
from portfire.cli.options import caller, job_argument, json_option, named_config
from portfire.cli.terminal import print_json, print_line, print_table, say
from portfire.cli.watching import conclude, describe, duration, show_output, watch
from portfire.client.client import Client
from portfire.client.preparing import find_settings
from portfire.errors import InvalidInput, did_you_mean
from portfire.home import Home
from portfire.scheduling.job import FINISHED, RUN_PREFIX, UNFINISHED, State
from portfire.targets import target_of

_STATES = (*UNFINISHED, *FINISHED)

states_option = click.option(
    "--state", "lists", multiple=True, metavar="LIST", help=f"Any of {', '.join(_STATES)}."
)


@click.command()
@click.option("-n", "--limit", type=click.IntRange(1, MAX_LISTED), default=50, help="How many (default 50).")
@states_option
@click.option("--own", is_flag=True, help="Leave out other people's SparkApplications, and ask no cluster.")
@json_option
def jobs(limit: int, lists: tuple[str, ...], own: bool, as_json: bool) -> None:
    """List jobs, newest first."""
    listing = client().jobs(Search(limit, states_in(lists), [] if own else _sites()))
    for note in listing.notes:
        say(f"note: {note}")
    found = listing.jobs
    if as_json:
        print_json(found)
        return
    rows = [
        (
            job.id,
            job.name[:40],
            job.state,
            job.target,
            when(job.submitted_at),
            duration(job),
            _brief(job.reason),
        )
        for job in found
    ]
    print_table([("ID", "NAME", "STATE", "TARGET", "SUBMITTED", "TIME", "REASON"), *rows])


@click.command()
@job_argument
@json_option
def status(job_id: str, as_json: bool) -> None:
    """Show one job or run."""
    if is_run(job_id):
        from portfire.cli import run_following

        run_following.status(job_id, as_json)
        return
    job = client().status(job_id)
    if as_json:
        print_json(job)
    else:
        print_table([(f"{label}:", value) for label, value in _facts(job) if value])


@click.command()
@job_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the job has finished.")
@click.option("--attempt", type=click.IntRange(1), help="An earlier attempt, in place of the latest.")
@click.option("--step", metavar="NAME", help="Only this step of a run.")
def logs(job_id: str, follow: bool, attempt: int | None, step: str | None) -> None:
    """Print the output of a job's driver, or of a run's steps."""
    if attempt if is_run(job_id) else step is not None:
        raise click.UsageError("--attempt is for a job, and --step for a workflow's run")
    if is_run(job_id):
        from portfire.cli import run_following

        run_following.logs(job_id, follow, step)
        return
    for frame in client().log(job_id, attempt or 0, follow):
        if isinstance(frame, Output) and not show_output(frame):
            return


@click.command()
@job_argument
@json_option
def wait(job_id: str, as_json: bool) -> int:
    """Wait for a job or run to finish, and exit as it did."""
    if is_run(job_id):
        from portfire.cli import run_following

        return run_following.wait(job_id, as_json)
    job = watch(client().changes(job_id))
    if as_json:
        print_json(job)
    return conclude(job)


@click.command()
@job_argument
@click.option("--no-wait", is_flag=True, help="Return before it has stopped.")
@json_option
def kill(job_id: str, no_wait: bool, as_json: bool) -> int:
    """Stop a job or run for good."""
    if is_run(job_id):
        from portfire.cli import run_following

        return run_following.kill(job_id, no_wait, as_json)
    server = client()
    job = server.kill(job_id)
    awaited = not (no_wait or job.finished)
    if awaited:
        job = watch(server.changes(job_id))
    _report(job, as_json)
    # Once told to stop, a job fails only if its driver's end cannot be found.
    return int(awaited and job.state == "failed")


@click.command()
@job_argument
@click.option("--wait", "and_wait", is_flag=True, help="Follow it as `submit` does.")
@click.option(
    "--from", "again", multiple=True, metavar="STEP", help="Of a run, repeat this and what follows."
)
@json_option
def retry(job_id: str, and_wait: bool, again: tuple[str, ...], as_json: bool) -> int:
    """Run a failed or killed job again, start a held one now, or resume a run."""
    if and_wait and as_json:
        raise click.UsageError("--json cannot go with --wait, as standard output is then the job's")
    if is_run(job_id):
        from portfire.cli import run_following

        return run_following.retry(job_id, again, and_wait, as_json)
    if again:
        raise click.UsageError("--from is for a workflow's run")
    server = client()
    before = server.status(job_id)
    access = target_of(before.target_kind).access(server.spec(job_id), caller())
    job = server.retry(job_id, Retry(before.attempts, access))
    _report(job, as_json)
    if and_wait:
        return conclude(watch(server.log(job.id, before.attempts + 1, follow=True)))
    if not as_json:
        print_line(job.id)
    return 0


def states_in(lists: tuple[str, ...]) -> list[State]:
    states = [state.strip().lower() for each in lists for state in each.split(",")]
    for state in set(states).difference(_STATES):
        raise click.BadParameter(
            f"{state!r} is not a state{did_you_mean(state, _STATES)}", param_hint="--state"
        )
    return cast(list[State], states)


def is_run(given: str) -> bool:
    return given.lower().startswith(RUN_PREFIX)


def client() -> Client:
    return Client(Home.of_user(), _sites)


def _sites() -> list[Site]:
    from portfire.client.sites import sites_of

    try:
        sites, notes = sites_of(find_settings(named_config(), Home.of_user()), caller())
    except InvalidInput as error:  # the server's own jobs can be shown all the same
        sites, notes = [], [f"no cluster was asked for its SparkApplications: {error}"]
    for note in notes:
        say(f"note: {note}")
    return sites


def _report(job: JobSummary, as_json: bool) -> None:
    if as_json:
        print_json(job)
    else:
        say(describe(job))


def _facts(job: JobStatus) -> list[tuple[str, str]]:
    attempts = [
        (f"attempt {each.number}", ": ".join(filter(None, (each.outcome or job.state, each.reason))))
        for each in job.history
    ]
    return [
        ("id", job.id),
        ("name", job.name),
        ("state", job.state),
        ("reason", job.reason),
        ("exit code", "" if job.exit_code is None else str(job.exit_code)),
        ("application", shlex.join([job.application, *job.arguments])),
        ("class", job.main_class or ""),
        ("target", job.target),
        ("queue", job.queue or ""),
        *(job.place | job.details).items(),
        ("submitted", when(job.submitted_at)),
        ("started", when(job.started_at)),
        ("ended", when(job.ended_at)),
        ("time", duration(job)),
        *(attempts if len(attempts) > 1 else ()),
        *(("note", note) for note in job.notes),
    ]


def _brief(reason: str) -> str:
    """Kubeflow's operator leaves all of spark-submit's output as the reason of a failed submission."""
    return reason if len(reason) <= 400 else f"{reason[:400]}..."


def when(moment: datetime | float | None) -> str:
    if isinstance(moment, float | int):
        moment = datetime.fromtimestamp(moment)
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


COMMANDS = (jobs, status, logs, wait, kill, retry)

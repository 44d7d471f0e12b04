"""`submit` and `render`."""

import os
from pathlib import Path
from typing import Any

import click

from portfire import __version__
from portfire.cli import following
from portfire.cli.options import JOB_COMMAND, caller, command_line, job_options, json_option, named_config
from portfire.cli.signals import Signals
from portfire.cli.terminal import print_json, print_line, say, write
from portfire.cli.watching import conclude, watch
from portfire.client.client import Client
from portfire.client.preparing import Prepared, find_settings, prepare
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.scheduling.job import ID_LENGTH, attempt_id
from portfire.spec.command_line import from_command_line, with_options
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.targets import target_of

_WAIT_KEYS = {
    "k8s://": "spark.kubernetes.submission.waitAppCompletion",
    "yarn": "spark.yarn.submit.waitAppCompletion",
    "spark://": "spark.standalone.submit.waitAppCompletion",
}


@click.command(context_settings=JOB_COMMAND)
@job_options
@click.option("--no-wait", is_flag=True, help="Print the job's id once it is stored, and return.")
@json_option
@click.option("--kill", metavar="ID", help="The same as `portfire kill`.")
@click.option("--status", metavar="ID", help="The same as `portfire status`.")
@click.option("--version", is_flag=True, help="Show the versions of Portfire and Spark.")
def submit(no_wait: bool, as_json: bool, version: bool, **options: Any) -> int:
    """Run a job, given as to spark-submit or as a manifest, and wait for it."""
    by = caller()
    if version:
        print_line(f"portfire {__version__}\nSpark {by.spark_version or 'is not installed'}")
        return 0
    if options["kill"] or options["status"]:
        return _steer(options, by)
    client = Client(Home.of_user())
    prepared = _prepared(_specs(options, by), options, by, offline=False)
    no_wait = no_wait or not all(_asks_to_wait(each.spec) for each in prepared)
    if as_json and not no_wait:
        raise click.UsageError("--json needs --no-wait, as standard output is otherwise the job's")
    if len(prepared) > 1:  # all or none
        for each in prepared:
            target_of(each.settings.kind).check(each.spec)
    submissions = [each.submission(by) for each in prepared]

    signals = Signals(client.kill, "portfire jobs")
    jobs = []
    for submission in submissions:
        accepted = client.submit(submission)
        jobs.append(job := accepted.job)
        for note in accepted.notes:
            say(f"note: {note}")
        if not no_wait:
            say(f"job {job.id} submitted to {job.target}")
        elif not as_json:
            print_line(job.id)
    if as_json:
        print_json(jobs if len(jobs) > 1 else jobs[0])
    if no_wait:
        return 0
    signals.pass_on(to=[job.id for job in jobs if target_of(job.target_kind).follows_caller])
    codes = [conclude(watch(client.log(job.id, attempt=1, follow=True))) for job in jobs]
    return next(filter(None, codes), 0)


@click.command(context_settings=JOB_COMMAND)
@job_options
@click.option("-o", "--output", type=click.Choice(["yaml", "json"], case_sensitive=False), default="yaml")
@json_option
@click.option("--show-secrets", is_flag=True, help="Leave passwords and keys unmasked.")
def render(output: str, as_json: bool, show_secrets: bool, **options: Any) -> None:
    """Print what `submit` would send, without sending anything."""
    from portfire.spec.documents import dump
    from portfire.spec.masking import mask_job

    by, documents = caller(), []
    for number, each in enumerate(_prepared(_specs(options, by), options, by, offline=True)):
        target = target_of(each.settings.kind)
        target.check(each.spec)
        spec = each.spec if show_secrets else mask_job(each.spec)
        documents.append(target.render(spec, attempt_id(str(number).zfill(ID_LENGTH), 1)))
    if all(document.get("kind") == "List" for document in documents):
        documents = [documents[0] | {"items": [item for each in documents for item in each["items"]]}]
    rendered = documents if len(documents) > 1 else documents[0]
    try:
        if as_json or output == "json":
            print_json(rendered)
        else:
            write(1, dump(rendered).encode())
    except UnicodeEncodeError:
        raise InvalidInput("an argument or setting is not UTF-8 text") from None


def _specs(options: dict[str, Any], by: Submitter) -> list[JobSpec]:
    line, words = command_line(options), options["words"]
    if not options["manifest"]:
        if not words:
            raise click.UsageError("name the application to run, or a manifest with -f")
        return [from_command_line(line, words[0], words[1:], by)]
    if words:
        raise click.UsageError(
            f"a manifest names its own application and arguments, so {words[0]!r} is extra"
        )
    from portfire.spec.manifest.reading import read_manifest

    path = Path("/dev/stdin" if options["manifest"] == "-" else options["manifest"])
    return [with_options(spec, line, by, load_defaults=False) for spec in read_manifest(path)]


def _asks_to_wait(spec: JobSpec) -> bool:
    """A default for one manager's cluster mode does not stop the wait for jobs that run in another way."""
    return all(
        spec.settings.flag(key, True)
        for prefix, key in _WAIT_KEYS.items()
        if (spec.in_cluster_mode and spec.master.startswith(prefix)) or spec.origins.get(key) == "--conf"
    )


def _prepared(specs: list[JobSpec], options: dict[str, Any], by: Submitter, offline: bool) -> list[Prepared]:
    settings = find_settings(named_config(), Home.of_user())
    prepared = [prepare(spec, settings, by, offline) for spec in specs]
    for spec in (each.spec for each in prepared):
        if spec.notes or options["verbose"]:
            _explain(spec, options["verbose"])
    return prepared


def _explain(spec: JobSpec, verbose: bool) -> None:
    from portfire.spec.masking import mask_text, mask_value

    for note in spec.notes:
        say(f"note: {mask_text(note)}")
    for key in sorted(spec.conf) if verbose else ():
        say(f"{key}={mask_value(key, spec.conf[key])}  ({spec.origins.get(key, 'Portfire')})")


def _steer(options: dict[str, Any], by: Submitter) -> int:
    """spark-submit's `--kill` and `--status`. Ids that are not Portfire's belong to a cluster manager."""
    if options["kill"] and options["status"]:
        raise click.UsageError("--kill and --status cannot be combined")
    action = "kill" if options["kill"] else "status"
    job_id = options[action]
    if len(job_id) == ID_LENGTH and job_id.isalnum():
        return click.get_current_context().invoke(getattr(following, action), job_id=job_id) or 0
    line = command_line(options)
    arguments = [word for setting in line.conf for word in ("--conf", setting)]
    for flag in ("master", "properties_file"):
        arguments += [f"--{flag.replace('_', '-')}", options[flag]] if options[flag] else []
    program = str(by.spark_submit())
    return os.execve(
        program,
        [program, *arguments, f"--{action}", job_id],
        {**by.environment, "SPARK_HOME": str(by.spark_home)},
    )


COMMANDS = (submit, render)

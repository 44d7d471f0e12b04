"""`workflow plan`, and the options that it shares with `run` and `deploy`."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from portfire.cli.options import Function, caller, cold_option, config_option, json_option, named_config
from portfire.cli.terminal import one_line, print_json, print_line, say
from portfire.client.preparing import find_settings
from portfire.client.run_file import facts_of, size_in_bucket
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec.command_line import FLAGS, CommandLine, with_options
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.workflows.blueprint import Blueprint, Facts
from portfire.workflows.facts import facts_needed

_FLAGS = {name: flag for name, flag in FLAGS.items() if name not in ("--name", "--preset")}
_FLAGS["--queue"] = replace(_FLAGS["--queue"], help="The queue of the run's jobs.")


def workflow_options(function: Function) -> Function:
    options = [
        click.argument("path", metavar="FILE", type=click.Path(path_type=Path)),
        click.option("-p", "--param", "given", multiple=True, metavar="NAME=VALUE", help="A parameter."),
        click.option(
            "--file", metavar="PATH", help="The file that the run is for, as a trigger would give it."
        ),
        click.option("--no-fuse", is_flag=True, help="Run each step as a job of its own."),
        click.option(
            "-c", "--conf", multiple=True, metavar="KEY=VALUE", help="A Spark setting for every step."
        ),
        *(click.option(name, metavar=flag.metavar, help=flag.help) for name, flag in _FLAGS.items()),
        cold_option,
        config_option,
    ]
    for option in reversed(options):
        function = option(function)
    return function


def chosen(options: dict[str, Any], offline: bool) -> tuple[Blueprint, Facts]:
    """The workflow that the options name, and what they say of its run."""
    from portfire.client.blueprints import read_blueprint
    from portfire.spec.masking import mask_text

    by, home = caller(), Home.of_user()
    facts = facts_of(options["file"], by)
    settings = find_settings(named_config(), home)
    given, conf, fuse = _given(options["given"]), _conf(options, by), not options["no_fuse"]
    blueprint = read_blueprint(options["path"], given, conf, settings, by, home, offline, fuse)
    for note in dict.fromkeys(note for base in blueprint.bases for note in base.spec.notes):
        say(f"note: {mask_text(note)}")
    if facts.file and facts.file_size is None and not offline and "fileSize" in facts_needed(blueprint):
        facts = Facts(file=facts.file, file_size=size_in_bucket(facts.file, blueprint, by))
    return blueprint, facts


@click.command()
@workflow_options
@json_option
def plan(as_json: bool, **options: Any) -> None:
    """Show which steps would share a Spark application, and why the others would not."""
    from portfire.cli.plans import described, drawn
    from portfire.store.timings import step_seconds

    blueprint, facts = chosen(options, offline=True)
    if facts.file_size is None and "fileSize" in facts_needed(blueprint):
        say("note: this is the plan for an empty file; --file with a path gives it for a real one")
    description = described(blueprint, facts, step_seconds(Home.of_user().database, blueprint.name))
    if as_json:
        print_json(description)
    else:
        print_line("\n".join(map(one_line, drawn(description))))


def _given(pairs: tuple[str, ...]) -> dict[str, str]:
    given: dict[str, str] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise InvalidInput(f"-p takes NAME=VALUE, and {name!r} has no `=`")
        if given.setdefault(name, value) != value:
            raise InvalidInput(f"-p {name} is given twice; a list is written {name}=a,b")
    return given


def _conf(options: dict[str, Any], by: Submitter) -> dict[str, str]:
    flags = {name: options[name[2:].replace("-", "_")] for name in _FLAGS}
    line = CommandLine(
        flags={name: each for name, each in flags.items() if each is not None},
        conf=options["conf"],
        cold=options["cold"],
    )
    spec = with_options(JobSpec(application=""), line, by, load_defaults=False)
    for note in spec.notes:
        say(f"note: {note}")
    return spec.conf

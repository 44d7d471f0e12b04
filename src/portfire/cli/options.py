"""Options that several commands share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from portfire.errors import InvalidInput
from portfire.spec.command_line import FLAGS, CommandLine
from portfire.spec.installation import Submitter

Function = TypeVar("Function", bound=Callable[..., Any])

JOB_COMMAND = {"allow_interspersed_args": False}
"""Whatever follows the application is the application's."""


def _remember_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path and (context.get_parameter_source("config") != click.core.ParameterSource.ENVIRONMENT):
        context.meta["config"] = path
    elif path:
        context.meta.setdefault("config", path)


config_option = click.option(
    "--config",
    envvar="PORTFIRE_CONFIG",
    type=click.Path(path_type=Path),
    metavar="FILE",
    expose_value=False,
    callback=_remember_config,
    help="The settings file, also taken from PORTFIRE_CONFIG.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
cold_option = click.option("--cold", is_flag=True, help="Start a new JVM, in place of using a warm engine.")
job_argument = click.argument("job_id", metavar="ID")


def caller() -> Submitter:
    try:
        return Submitter(Path.cwd(), os.environ)
    except FileNotFoundError:
        raise InvalidInput("the current folder has been deleted") from None


def named_config() -> Path | None:
    """The settings file that was given before or after the command's name."""
    return click.get_current_context().meta.get("config")


def job_options(function: Function) -> Function:
    """spark-submit's options and Portfire's, which `command_line` gathers again."""
    options = [
        click.option("-f", "--file", "manifest", metavar="FILE", help="A SparkApplication manifest."),
        click.option("--class", "main_class", metavar="NAME", help="The main class of a jar."),
        click.option("-c", "--conf", multiple=True, metavar="KEY=VALUE", help="A Spark setting."),
        *(click.option(name, metavar=flag.metavar, help=flag.help) for name, flag in FLAGS.items()),
        click.option("--properties-file", metavar="FILE", help="Settings, in place of spark-defaults.conf."),
        click.option("--extra-properties-file", multiple=True, metavar="FILE", help="More, on top of those."),
        click.option("--load-spark-defaults", is_flag=True, help="Read spark-defaults.conf in any case."),
        click.option("--proxy-user", metavar="NAME", help="The user to run as."),
        click.option("--supervise", is_flag=True, help="Have a standalone cluster restart a failed driver."),
        cold_option,
        click.option("-v", "--verbose", is_flag=True, help="Show each setting, and where it came from."),
        config_option,
        click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="APP [ARGS]..."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def command_line(options: dict[str, Any]) -> CommandLine:
    flags = {name: options[name[2:].replace("-", "_")] for name in FLAGS}
    return CommandLine(
        flags={name: value for name, value in flags.items() if value is not None},
        conf=options["conf"],
        properties_file=options["properties_file"],
        extra_properties_files=options["extra_properties_file"],
        load_spark_defaults=options["load_spark_defaults"],
        supervise=options["supervise"],
        cold=options["cold"],
        main_class=options["main_class"],
        proxy_user=options["proxy_user"],
        typed=sys.argv[1 : len(sys.argv) - len(options["words"])],
    )

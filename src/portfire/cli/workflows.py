"""The `workflow` commands, which are imported only when one of them is asked for."""

import click

from portfire.cli import planning, running, triggers


@click.group()
def workflow() -> None:
    """Plan, run and deploy graphs of steps."""


for _command in (running.run, planning.plan, running.list_runs, running.clean, *triggers.COMMANDS):
    workflow.add_command(_command)

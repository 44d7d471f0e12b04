"""Joins the commands, and turns failures into messages."""

import os
import signal
import sys

import click

from portfire import __version__
from portfire.cli import crds, engines, following, preflight, queueing, serving, simulating, submitting
from portfire.cli.options import config_option
from portfire.cli.terminal import fill_closed_streams, say
from portfire.errors import PortfireError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, "workflow"])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name != "workflow":
            return super().get_command(ctx, cmd_name)
        from portfire.cli.workflows import workflow

        return workflow


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, message="portfire %(version)s")
@config_option
def portfire() -> None:
    """One control plane for Apache Spark jobs."""


for _command in (
    *submitting.COMMANDS,
    *following.COMMANDS,
    *queueing.COMMANDS,
    *serving.COMMANDS,
    *engines.COMMANDS,
    *crds.COMMANDS,
    *preflight.COMMANDS,
    *simulating.COMMANDS,
):
    portfire.add_command(_command)


def main() -> None:
    fill_closed_streams()
    try:
        sys.exit(portfire.main(prog_name="portfire", standalone_mode=False))
    except PortfireError as error:
        say(str(error))
        sys.exit(1)
    except OSError as error:
        say(": ".join(filter(None, (error.filename and str(error.filename), error.strerror or str(error)))))
        sys.exit(1)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        # Dying of the signal is what tells a calling shell script to stop too.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)

"""`serve` and `stop`."""

import os
import time
from typing import Any

import click

from portfire.cli.engines import dismiss_engines
from portfire.cli.operating import lease_options, operator_setup, serving_options
from portfire.cli.options import config_option, named_config
from portfire.cli.terminal import say
from portfire.client.client import Client
from portfire.client.preparing import find_settings
from portfire.client.private_server import PATIENCE
from portfire.errors import PortfireError
from portfire.home import Home


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics there.")
@config_option
@click.option("--operator", is_flag=True, help="Serve SparkApplications too. The options below are for that.")
@serving_options
@lease_options
def serve(listen: str | None, operator: bool, **operating: Any) -> None:
    """Run the server in the foreground, in place of the private one."""
    from portfire.server.serving import serve

    address, home, config = _address(listen) if listen else None, Home.of_user(), named_config()
    find_settings(config, home)  # a bad file is refused now, before the private server makes way
    if not operator and (given := [name for name, value in operating.items() if value is not None]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} needs --operator")
    setup = operator_setup(operating) if operator else None
    home.prepare()
    _take_lock(home)
    serve(
        home, home.listen(), address=address, settings=config.absolute() if config else None, operating=setup
    )


@click.command()
def stop() -> None:
    """End the server and the warm engines. Running jobs carry on."""
    home = Home.of_user()
    server = Client(home).stop_server()
    dismiss_engines(home)
    if not server:
        say("no server is running")
        return
    deadline = time.monotonic() + PATIENCE
    # A command that is waiting for a job starts the next server at once.
    while (lock := home.try_lock()) is None and home.pid.read_text().strip() == str(server.pid):
        if time.monotonic() > deadline:
            raise PortfireError(f"the server (process {server.pid}) has not ended; see {home.server_log}")
        time.sleep(0.01)
    if lock is not None:
        os.close(lock)
    unattended = (
        f"; retries and time-outs of {server.unfinished_jobs} unfinished job(s) await the next command"
    )
    say(f"the server has stopped{unattended if server.unfinished_jobs else ''}")
    if server.active_triggers:
        say(f"{server.active_triggers} trigger(s) start no runs until a command starts the next server")


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 65536):
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080", param_hint="--listen")
    return host.strip("[]") or "127.0.0.1", int(port)


def _take_lock(home: Home) -> None:
    client, deadline = Client(home), time.monotonic() + PATIENCE
    while home.try_lock() is None:
        if time.monotonic() > deadline:
            raise PortfireError(f"another server holds {home.lock}; its id is in {home.pid}")
        if other := client.running_server():
            if not other.private:
                raise PortfireError(
                    f"`portfire serve` already runs for {home.folder}, as process {other.pid}"
                )
            client.stop_server()
        time.sleep(0.001)


COMMANDS = (serve, stop)

"""`engines`, and their part in `stop`."""

import time
from typing import Any

import click

from portfire.cli.following import when
from portfire.cli.options import json_option
from portfire.cli.terminal import print_json, print_table
from portfire.client.private_server import PATIENCE
from portfire.home import Home


@click.command()
@json_option
def engines(as_json: bool) -> None:
    """List the warm engines."""
    from portfire.driver.warm.folder import LEAVE, TURN, engines_in

    found: list[dict[str, Any]] = []
    for engine in engines_in(str(Home.of_user().engines)):
        about, busy = engine.about(), engine.is_locked(TURN)
        state = "busy" if busy else "leaving" if engine.has(LEAVE) else "idle"
        facts = {name: about.get(name) for name in ("pid", "jobs", "job", "folder", "started", "used")}
        found.append({"id": engine.id, "state": state, **facts})
    if as_json:
        print_json(found)
        return
    rows = [
        [str(each[name] or "") for name in ("id", "state", "pid", "jobs", "job")]
        + [when(each["used"]), each["folder"] or ""]
        for each in found
    ]
    print_table([("ID", "STATE", "PID", "JOBS", "LAST JOB", "USED", "FOLDER"), *map(tuple, rows)])


def dismiss_engines(home: Home) -> None:
    """Returns once the idle ones have gone. A busy one leaves after its job."""
    from portfire.driver.warm.folder import LIFE, TURN, engines_in

    found, deadline = engines_in(str(home.engines)), time.monotonic() + PATIENCE
    for engine in found:
        engine.dismiss()
    while any(each.is_locked(LIFE) and not each.is_locked(TURN) for each in found):
        if time.monotonic() > deadline:
            return
        time.sleep(0.01)


COMMANDS = (engines,)

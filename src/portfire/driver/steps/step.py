"""The process of one try of a step."""

from __future__ import annotations

import os
import sys
from types import TracebackType
from typing import NoReturn

from portfire.driver import scripts
from portfire.driver.steps import function, sql, tenancy
from portfire.driver.steps.assignment import Assignment, Handed
from portfire.driver.steps.channel import Channel
from portfire.driver.steps.mistakes import Mistake, gist


def perform(channel: Channel) -> NoReturn:
    assignment: Assignment | None = channel.ask("assignment")
    if not assignment:
        os._exit(1)
    order, path = assignment["order"], assignment["path"]

    def explain(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        channel.tell("failure", gist(error))
        if isinstance(error, Mistake):
            print(error, file=sys.stderr)
        else:
            sys.__excepthook__(kind, error, trace)

    sys.excepthook = explain
    tenant = tenancy.move_in(assignment, channel)
    if order["kind"] != "sql":
        _unload_shadowed(scripts.folder_of(path))
    if order["kind"] == "script":
        scripts.run_script(path, order["arguments"])
    outcome: tuple[Handed | None, str] = (None, "")
    try:
        if order["kind"] == "function":
            outcome = function.run(assignment, tenant)
        else:
            sql.run(path, order["values"])
    except SystemExit as request:
        scripts.leave(scripts.exit_code(request))
    except BaseException as error:
        error = error.with_traceback(_from_users_code(error.__traceback__))
        explain(type(error), error, error.__traceback__)
        scripts.leave(1)
    channel.tell("outcome", outcome)
    scripts.leave(0)


def _unload_shadowed(folder: str) -> None:
    """So that the step imports its own module of that name. Code that is loaded keeps the one that it has."""
    while name := scripts.shadowed([folder]):
        for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
            del sys.modules[loaded]


def _from_users_code(trace: TracebackType | None) -> TracebackType | None:
    while trace and trace.tb_frame.f_globals.get("__name__", "").startswith("portfire.driver."):
        trace = trace.tb_next
    return trace

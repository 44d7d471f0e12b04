"""What the server tells the runner of a group of steps, and what the runner prints back.

Orders travel as the job's arguments, with each step's own arguments as words of their own, so that they are
masked like any job's. Reports travel in the job's standard output, which every target keeps.

A later server may read an earlier runner's reports, so fields may be added but not changed.
"""

from __future__ import annotations

import json
from typing import Literal, TypedDict

_SEPARATOR = b" | "
_REPORT = b"@" + _SEPARATOR


class Order(TypedDict):
    """One step to run."""

    name: str
    kind: Literal["script", "sql", "function"]
    source: str
    """Its file: absolute, or relative to the root of the job's bundle."""
    entry: str | None
    """The function's name."""
    arguments: list[str]
    values: dict[str, object]
    """The run's parameters, which a function takes by name and SQL as `:name`."""
    session: dict[str, str]
    """The settings of its own session."""
    after: list[str]
    """The steps of this group that must succeed first."""
    inputs: list[str | list[str]]
    """The steps whose results a function is given, in order. A list is a fan-out, and is given as a list."""
    save_to: str | None
    """Where its result is saved, and read back from."""
    first_try: int
    """The first try whose end the server does not know."""
    last_try: int
    asked: bool
    """It was retried by hand, so the tries that the ledger holds already do not count against `last_try`."""
    retry_interval: float
    timeout: float | None


class Brief(TypedDict):
    ledger: str | None
    """A folder that outlives the driver, in which the start and end of each try are recorded."""
    alone: bool
    """The one step gets the whole application, and makes and stops its own context."""
    saved: dict[str, str]
    """Where the results of steps outside this group are."""
    orders: list[Order]


class Report(TypedDict, total=False):
    event: Literal["started", "succeeded", "failed", "closed"]
    """After `closed`, which names no step, the steps that were not reported are known not to have started."""
    at: float
    step: str
    number: int
    """Which try it is about, from 1."""
    message: str
    exit_code: int
    held: bool
    """Its result is in the driver's memory alone, and ends with it."""
    alone: str
    """Why the step turned out unable to share an application."""


def to_arguments(brief: Brief) -> list[str]:
    words = [_compact({**brief, "orders": None})]
    for order in brief["orders"]:
        words += [_compact({**order, "arguments": len(order["arguments"])}), *order["arguments"]]
    return words


def from_arguments(arguments: list[str]) -> Brief:
    words = iter(arguments)
    brief: Brief = json.loads(next(words))
    brief["orders"] = []
    for word in words:
        order = json.loads(word)
        order["arguments"] = [next(words) for _ in range(order["arguments"])]
        brief["orders"].append(order)
    return brief


def report_line(report: Report) -> bytes:
    return _REPORT + _compact(report).encode() + b"\n"


def report_in(line: bytes) -> Report | None:
    if not line.startswith(_REPORT):
        return None
    try:
        report: Report = json.loads(line[len(_REPORT) :])
    except ValueError:  # cut short by the driver's death
        return None
    return report if isinstance(report, dict) else None


def output_prefix(step: str) -> bytes:
    """Starts each line that the step prints, so no step can print a report."""
    return step.encode() + _SEPARATOR


def step_of(line: bytes) -> str:
    """The step that printed a line, if one did."""
    name, separator, _ = line[:1024].partition(_SEPARATOR)
    return name.decode(errors="replace") if separator else ""


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))

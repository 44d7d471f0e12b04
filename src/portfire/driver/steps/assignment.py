"""What the runner tells a step's process."""

from __future__ import annotations

from typing import TypedDict

from portfire.driver.protocol import Order


class Handed(TypedDict):
    """A function's result that is in the JVM."""

    frame: str
    """The DataFrame's id."""
    lazy: bool
    """It is a plan that has yet to be carried out."""
    rdds: list[int]
    """The checkpoints that it reads."""


class Assignment(TypedDict):
    order: Order
    path: str
    for_workers: str
    alone: bool
    pool: str
    launched_with: dict[str, str]
    """The settings that a new SparkConf has."""
    settings: dict[str, str]
    """Those of the shared context."""
    handed: dict[str, Handed]
    saved: dict[str, str]
    """Each of its inputs is in one of these two."""
    takers: list[str]
    sole_taker: dict[str, str] | None
    """The session settings of the step that takes its result, if no other step waits for this one."""

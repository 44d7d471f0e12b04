"""Somewhere that files arrive. Every call may block for long, and so is made off the event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from portfire.errors import PortfireError
from portfire.workflows.triggering.settling import File

T = TypeVar("T")

MAX_FILES = 1_000_000


class Unreachable(PortfireError):
    """Nothing can be told of the files, not even that they are gone."""


class Place(ABC):
    problem: str | None = None
    """Why the last listing left something out."""
    stirring = False
    """Whether the last listing found a folder changed, though perhaps by no file that counts."""

    @abstractmethod
    def changes(self, also: Collection[str] = (), thorough: bool = True) -> Iterator[File]:
        """The files that are new or changed since the last call, and those of `also` that still exist.

        Unless it is `thorough`, it may overlook one that was rewritten in place.
        """

    @abstractmethod
    def marked(self, file: File) -> bool:
        """For a file of the last listing, once that has ended."""

    @abstractmethod
    def stamp(self, path: str) -> str | None:
        """As it is now. None if the file is gone. May be called during a listing."""


def too_many(place: str) -> Unreachable:
    return Unreachable(f"{place} holds more than the limit of {MAX_FILES:,} files")


async def off_loop(call: Callable[[], T]) -> T:
    """In a thread that nothing joins, so that a mount that hangs holds up neither other work nor the exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)

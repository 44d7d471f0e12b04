"""Pauses between tries."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from portfire.kube.errors import KubeError

T = TypeVar("T")


class Backoff:
    """Pauses that double up to a cap, spread so that many callers do not return at once."""

    def __init__(self, first: float = 0.1, longest: float = 10) -> None:
        self._first = self._next = first
        self._longest = longest

    def pause(self, error: KubeError | None = None) -> float:
        pause, self._next = self._next, min(self._next * 2, self._longest)
        return max(pause * random.uniform(0.5, 1), error.retry_after if error else 0)

    def reset(self) -> None:
        self._next = self._first


async def persist(call: Callable[[], Awaitable[T]], patience: float) -> T:
    """Repeats a call that is safe to repeat through transient failures, for up to `patience` seconds."""
    backoff, deadline = Backoff(), time.monotonic() + patience
    while True:
        try:
            return await call()
        except KubeError as error:
            if not error.transient or time.monotonic() >= deadline:
                raise
            await asyncio.sleep(backoff.pause(error))

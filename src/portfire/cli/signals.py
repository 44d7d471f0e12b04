"""Ctrl-C and SIGTERM reach local work and leave the rest running, as they do with spark-submit."""

import os
import signal
from collections.abc import Callable
from types import FrameType

from portfire.cli.terminal import say

_PASSED_ON = (signal.SIGINT, signal.SIGTERM)


class Signals:
    """Holds a signal back until the ids are known, without which it could leave no word of the work."""

    def __init__(self, kill: Callable[[str, int], object], listing: str) -> None:
        self._kill = kill
        self._listing = listing
        self._ids: list[str] | None = None
        self._held: int | None = None
        for number in _PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._handle)

    def pass_on(self, to: list[str]) -> None:
        self._ids = to
        if self._held:
            self._handle(self._held, None)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if self._ids is None and not self._held:
            self._held = number
        elif self._ids:
            for each in self._ids:
                self._kill(each, number)
        else:
            say(f"no longer waiting; `{self._listing}` shows what carries on, and `portfire kill` ends it")
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)

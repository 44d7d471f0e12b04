"""Lets a running step have the application to itself."""

from __future__ import annotations

import threading


class Turns:
    """Steps that ask go one at a time, each once all the others have ended or are waiting too."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside: set[str] = set()
        self._line: list[str] = []
        self._is_over = False

    def enter(self, step: str) -> bool:
        """No step starts while one has the application, or waits for it."""
        with self._changed:
            if not self._line:
                self._inside.add(step)
            return not self._line

    def take(self, step: str, again: bool = False) -> None:
        """`again` gives up the step's turn for a later one."""
        with self._changed:
            if again:
                self._line.remove(step)
            self._line.append(step)
            self._changed.notify_all()
            while self._line[0] != step or len(self._line) < len(self._inside):
                if self._is_over:
                    raise InterruptedError
                self._changed.wait()

    def leave(self, step: str) -> None:
        with self._changed:
            self._inside.remove(step)
            if step in self._line:
                self._line.remove(step)
            self._changed.notify_all()

    def end(self) -> None:
        """Those that are waiting will get no turn."""
        with self._changed:
            self._is_over = True
            self._changed.notify_all()

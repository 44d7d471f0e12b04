"""The steps that are using the shared context, and the level of the one log that they have between them."""

from __future__ import annotations

import threading
from typing import Any

from portfire.driver.jvm_state import java_class

LOG_LEVELS = ("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF")


class Tenants:
    """The log says as much as the most curious of them wants, so none need wait to set its level."""

    def __init__(self, jvm: Any) -> None:
        self._logs = java_class(jvm, "org.apache.logging.log4j.LogManager")
        self._lock = threading.Lock()
        self._levels: dict[str, str | None] = {}
        self._context: Any = None
        self._usual = ""
        """The log's level before any step set it."""

    def __bool__(self) -> bool:
        return bool(self._levels)

    def add(self, step: str, context: Any, level: str | None = None) -> None:
        with self._lock:
            self._levels[step], self._context = level, context
            if level and not self._usual:
                self._usual = self._logs.getRootLogger().getLevel().toString()
            self._settle()

    def discard(self, step: str) -> None:
        with self._lock:
            self._levels.pop(step, None)
            self._settle()

    def _settle(self) -> None:
        if self._usual in LOG_LEVELS:
            wanted = [level or self._usual for level in self._levels.values()]
            self._context.setLogLevel(min(wanted or [self._usual], key=LOG_LEVELS.index))

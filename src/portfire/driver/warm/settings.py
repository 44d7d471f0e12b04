"""How far each of Spark's settings reaches beyond the context that it is given to."""

from __future__ import annotations

import os
import re
from typing import Mapping

from portfire.driver.settings import scope

_OWN_CLASSES = ("spark.jars", "spark.executor.extraClassPath", "spark.sql.extensions")
_SEEN_OUTSIDE = re.compile(
    r"""spark\.(
        eventLog\.enabled | extraListeners | metrics\. | archives | local\.dir | log\.level | checkpoint\.
        | (driver\.)?(blockManager\.)?port$ | driver\.(log\.|resource) | scheduler\.allocation\.file
        | cleaner\.referenceTracking\.cleanCheckpoints | ui\.(filters|store\.|showConsoleProgress)
        | port\.maxRetries | ssl\. | sql\.(queryExecutionListeners|streaming\.streamingQueryListeners)
    )""",
    re.VERBOSE,
)
_LOCAL = re.compile(r"local(\[[^]]*\])?")


def lasting(settings: Mapping[str, str]) -> str | None:
    """A setting after which a JVM cannot be proved clean: it may hold locks, or foreign static state."""
    for key, value in settings.items():
        if value and (key in _OWN_CLASSES or key.startswith("spark.sql.catalog.")):
            return key
    if settings.get("spark.sql.catalogImplementation", "").strip().lower() == "hive":
        return "spark.sql.catalogImplementation"
    return None if _LOCAL.fullmatch(settings.get("spark.master", "local")) else "spark.master"


def is_discreet(settings: Mapping[str, str]) -> bool:
    """Whether nothing outside the JVM can tell when such a context starts and stops."""
    return not any(_SEEN_OUTSIDE.match(key) and value not in ("", "false") for key, value in settings.items())


def varies_by_job(key: str) -> bool:
    """Whether spark-submit only passes the setting on, and Spark reads it afresh for each context."""
    return key in ("spark.app.name", "spark.default.parallelism") or scope(key) == "session"


def stamp(path: str) -> list[int]:
    """Changes whenever the file does."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return []
    return [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

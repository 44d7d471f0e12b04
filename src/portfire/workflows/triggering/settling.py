"""Tells when a file is complete, by what has been seen of it, since a copy may keep its old times."""

from collections.abc import Iterable
from typing import NamedTuple

from portfire.workflows.triggers import Trigger


class File(NamedTuple):
    path: str
    """Relative to the trigger's place."""
    size: int
    version: str
    """What a run is for. It outlasts a remount and a change of owner."""
    stamp: str
    """Differs after anything that may have been a write."""
    written: float
    arrived: float


class Settling:
    """The files of one trigger that are new, and not yet complete."""

    def __init__(self, trigger: Trigger) -> None:
        self._needs_marker = trigger.marker is not None
        self._needs_quiet = self._needs_marker and trigger.unchanged_for is not None
        self._quiet = trigger.quiet_seconds
        self.files: dict[str, tuple[str, float]] = {}
        """For each path its stamp, and when that was first seen."""

    def is_news(self, file: File) -> bool:
        return file.stamp != self.files.get(file.path, ("", 0))[0]

    def look(self, seen: Iterable[tuple[File, bool]], began: float, ended: float) -> list[File]:
        """Takes all the new files, each with whether it is marked. Returns those that are now complete."""
        complete, incomplete = [], {}
        for file, marked in seen:
            since = ended if self.is_news(file) else self.files[file.path][1]
            quiet = max(began - since, 0) >= self._quiet
            if (marked and (quiet or not self._needs_quiet)) or (quiet and not self._needs_marker):
                complete.append(file)
            else:
                incomplete[file.path] = file.stamp, since
        self.files = incomplete
        return complete

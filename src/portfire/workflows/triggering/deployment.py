"""What is kept of a deployed workflow. Times are in seconds since the epoch."""

from typing import Literal

from msgspec import Struct, json

from portfire.workflows.blueprint import Blueprint
from portfire.workflows.triggering.settling import File
from portfire.workflows.triggers import Trigger

Fate = Literal["existing", "waiting", "started", "refused", "own"]
"""An `existing` file was there before its trigger. An `own` path is one that a run writes to."""

_ELSEWHERE = 4


class Progress(Struct, omit_defaults=True):
    """Of one trigger."""

    since: int = 0
    """The times of its schedule up to this have been dealt with."""
    own: list[str] = []
    """What belongs to the workflow, within its place."""
    last_run: str | None = None
    missed: str | None = None
    refusal: str | None = None
    """Why the latest run that could not be started could not."""


class Deployment(Struct, kw_only=True):
    name: str
    deployed_at: float
    max_runs: int
    triggers: dict[str, Progress]
    paused: bool = False
    reason: str = ""
    """Why it has paused itself."""


class Arrival(Struct):
    """A version of a file, or a time that is due."""

    trigger: str
    subject: bytes
    """The file's whole path, which may be no text, or the time in ISO 8601."""
    version: str = ""
    arrived: float = 0
    size: int | None = None
    stamp: str = ""

    @property
    def text(self) -> str:
        return self.subject.decode(errors="surrogateescape")

    def key(self, workflow: str) -> str:
        """The same for all who come upon it, so that it has one run. A time is the same in any zone."""
        what = (self.subject, self.version) if self.version else (int(self.arrived),)
        return json.encode(("trigger", workflow, self.trigger, *what)).decode()


def subject_of(place: str | None, path: str) -> bytes:
    return f"{(place or '').rstrip('/')}/{path}".encode(errors="surrogateescape")


def arrival_of(name: str, trigger: Trigger, file: File) -> Arrival:
    return Arrival(
        name, subject_of(trigger.files, file.path), file.version, file.arrived, file.size, file.stamp
    )


def usual_max_runs(blueprint: Blueprint, cores: int) -> int:
    """A run on this machine uses every core, and taking turns on a hot engine is quicker."""
    return max(cores // 2, 1) if any(base.here for base in blueprint.bases) else _ELSEWHERE

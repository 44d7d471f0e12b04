"""A workflow made ready to run, as the client hands it to the server.

Parameters are filled in and fan-outs are spread. What differs from one run to the next, the `Facts`, is
still `${name}`, in the templates that `placeholders` describes.
"""

from typing import Any, Literal

from msgspec import Struct

from portfire.spec.job import JobSpec
from portfire.spec.settings import TargetKind
from portfire.workflows.triggers import Trigger

Kind = Literal["script", "jar", "sql", "function"]


class Base(Struct):
    """What only a new application can change: target, image, identity, secrets, jars and other settings."""

    target: str
    target_kind: TargetKind
    spec: JobSpec
    """Prepared. Its application is the runner, or for a jar step the jar."""
    here: bool
    """Whether its driver and executors run on the server's machine."""


class Size(Struct, omit_defaults=True):
    conf: dict[str, str]
    up_to: int | None = None
    """The largest file, in bytes, that it is for."""


class Step(Struct, omit_defaults=True, kw_only=True):
    name: str
    """One of a fan-out is `name[item]`."""
    kind: Kind
    source: str
    """As the runner finds it."""
    entry: str | None = None
    base: int
    """An index into `Blueprint.bases`."""
    arguments: list[str] = []
    values: dict[str, Any] = {}
    after: list[str] = []
    """All that must succeed first, its inputs included."""
    inputs: list[str | list[str]] = []
    checkpoint: bool = False
    """Its result is saved: because it is marked so, or since a step that takes it cannot share its base."""
    session: dict[str, str] = {}
    sizes: list[Size] = []
    """Smallest first. A run uses the first that its file fits."""
    retries: int = 0
    retry_interval: float = 5
    timeout: float | None = None
    alone: str | None = None
    """Why it can share no application."""


class Blueprint(Struct, omit_defaults=True, kw_only=True):
    name: str
    file: str
    folder: str
    """Where the command was given. A retry reads `file` again as if from there."""
    given: dict[str, str] = {}
    """The parameters as they were given, for the same purpose."""
    options: dict[str, str] = {}
    """So too the settings that the command's options stood for."""
    steps: list[Step]
    """Each after all that it depends on."""
    bases: list[Base]
    scratch: str | None = None
    """A folder or URI under which each run gets a place. Without it, that is under `PORTFIRE_HOME`."""
    fuse: bool = True
    triggers: dict[str, Trigger] = {}
    secrets: list[str] = []
    """The values of the parameters, and of the fields of items, that have a secret's name."""
    settings_file: str | None = None


class Facts(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What one run knows of itself."""

    run: str = ""
    scratch: str = ""
    time: str = ""
    """When it was due, or else started, in ISO 8601."""
    file: str | None = None
    file_size: int | None = None


class Group(Struct):
    """Steps that run as one job."""

    steps: list[Step]
    """Each after all that it depends on."""
    size: dict[str, str]
    cut: str
    """Why it is not part of an earlier group. Empty for the first."""

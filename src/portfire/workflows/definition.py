"""The document that a workflow file holds, whether it was written in YAML or in Python."""

import re
from typing import Any

from msgspec import Struct, field

from portfire.errors import InvalidInput
from portfire.spec.documents import Mapping
from portfire.spec.shapes import to_model
from portfire.workflows.blueprint import Kind
from portfire.workflows.triggers import Trigger

KINDS: tuple[Kind, ...] = ("script", "jar", "sql", "function")

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}")
_ONE_OR_MANY = ("after", "inputs", "resources", "jars", "packages", "pyFiles", "files", "archives")
_ONLY_FOR = {
    "args": ("script", "jar"),
    "class": ("jar",),
    "inputs": ("function",),
    "checkpoint": ("function",),
}


class Resources(Struct, rename="camel"):
    up_to: str | None = None
    driver_memory: str | None = None
    driver_cores: str | None = None
    executor_memory: str | None = None
    executor_cores: str | None = None
    executors: str | None = None
    min_executors: str | None = None
    max_executors: str | None = None


class Shared(Struct, rename="camel", kw_only=True):
    """The fields that `defaults` may give. Numbers are text until their placeholders are filled."""

    target: str | None = None
    queue: str | None = None
    priority: str | None = None
    retries: str | None = None
    retry_interval: str | None = None
    timeout: str | None = None
    image: str | None = None
    service_account: str | None = None
    jars: list[str] = []
    packages: list[str] = []
    py_files: list[str] = []
    files: list[str] = []
    archives: list[str] = []
    conf: dict[str, str] = {}
    resources: list[Resources] = []
    alone: bool | None = None


class Written(Shared, rename="camel", kw_only=True):
    """One entry under `steps`."""

    script: str | None = None
    jar: str | None = None
    sql: str | None = None
    function: str | None = None
    main_class: str | None = field(name="class", default=None)
    args: list[str] = []
    after: list[str] = []
    inputs: list[str] = []
    checkpoint: bool = False
    for_each: Any = None

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)


class _Document(Struct, kw_only=True):
    name: str
    params: dict[str, Any] = {}
    scratch: str | None = None
    defaults: Shared = field(default_factory=Shared)
    steps: dict[str, Written]
    triggers: dict[str, Trigger] = {}


class Definition(Struct):
    file: str
    document: _Document
    lines: dict[str, int]

    def where(self, step: str) -> str:
        """Starts a message about the step."""
        return f"{self.file}{f':{self.lines[step]}' if step in self.lines else ''}: steps.{step}"


def defined(written: Any, file: str) -> Definition:
    if not isinstance(written, dict) or not isinstance(steps := written.get("steps"), dict) or not steps:
        raise InvalidInput(f"{file}: a workflow needs `steps`, a mapping from each step's name to its fields")
    for fields in (written.get("defaults"), *steps.values()):
        for key in _ONE_OR_MANY:
            if isinstance(fields, dict) and isinstance(fields.get(key), str | dict):
                fields[key] = [fields[key]]
    document, left_out = to_model(written, _Document, file)
    if left_out:
        raise InvalidInput(left_out[0].replace("is left out, as it has", "has"))
    if not _NAME.fullmatch(document.name):
        raise InvalidInput(f"{file}: name must be at most 63 letters, digits, `_`, `.` and `-`")
    # The schema would have guessed the types of these.
    document.params = written.get("params") or {}
    definition = Definition(file, document, steps.lines if isinstance(steps, Mapping) else {})
    folded: dict[str, str] = {}
    for name, fields in steps.items():
        _check_step(name, fields or {}, definition.where(name[:100]))
        if (other := folded.setdefault(name.lower(), name)) != name:  # some file systems would confuse them
            raise InvalidInput(f"{definition.where(name)} differs from {other} only in letter case")
        document.steps[name].for_each = fields.get("forEach")
    return definition


def _check_step(name: str, fields: dict[str, Any], where: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInput(f"{where} needs a name of at most 63 letters, digits, `_`, `.` and `-`")
    kinds = [kind for kind in KINDS if fields.get(kind) is not None]
    if len(kinds) != 1:
        found = f"has both {kinds[0]} and {kinds[1]}, but " if kinds else ""
        raise InvalidInput(f"{where} {found}needs one of {', '.join(KINDS)}")
    for key, takers in _ONLY_FOR.items():
        if fields.get(key) and kinds[0] not in takers:
            hint = "; it takes parameters by name" if key == "args" else ""
            raise InvalidInput(
                f"{where}.{key} is for a {' or '.join(takers)} step, not a {kinds[0]} step{hint}"
            )
    if "forEach" in fields and fields["forEach"] is None:
        raise InvalidInput(f"{where}.forEach has no value; write [] for an empty list")

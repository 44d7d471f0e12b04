"""What a job's processes tell the host. A file reaches it from any fork, whatever that has closed."""

from __future__ import annotations

import json
from typing import Any

from portfire.driver.warm.folder import EngineFolder

_NOTES = "notes"


def note(engine: EngineFolder, **facts: object) -> None:
    engine.append(_NOTES, json.dumps(facts).encode() + b"\n")


def collect(engine: EngineFolder) -> dict[str, list[Any]]:
    """The values noted under each name, in order. The file is removed."""
    found: dict[str, list[Any]] = {}
    for line in engine.read(_NOTES).splitlines():
        for name, value in json.loads(line).items():
            found.setdefault(name, []).append(value)
    engine.take(_NOTES)
    return found

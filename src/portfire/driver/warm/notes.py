"""What a job's processes tell the host. A file reaches it from any fork, whatever that has closed."""

from __future__ import annotations

import json
import mmap
from contextlib import suppress
from typing import Any

from portfire.driver.warm.folder import EngineFolder

_NOTES = "notes"
_ASKED = mmap.mmap(-1, 1 << 20)
"""Forks share it. Settings stay off the disk, since a script may have taken a secret from its environment."""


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


def note_settings(asked: dict[str, str]) -> None:
    """Only those of a job's first context are kept, and only if they fit."""
    text = json.dumps(asked).encode()
    if not _ASKED[0] and len(text) < len(_ASKED):
        _ASKED[: len(text) + 1] = text + b"\0"


def collect_settings() -> dict[str, str] | None:
    text = _ASKED[: _ASKED.find(b"\0", 0)]
    _ASKED[: len(text)] = bytes(len(text))
    with suppress(ValueError):  # there are none, or two processes wrote at once
        return dict(json.loads(text))
    return None

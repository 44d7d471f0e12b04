"""The limits that the caller's variables put on what stays behind a command: its server and its engines."""

import os
from collections.abc import Mapping

from portfire.errors import InvalidInput
from portfire.spec import units

_BYTES_FOR_EACH = 6 << 30


def most_engines(environment: Mapping[str, str]) -> int:
    if not (text := environment.get("PORTFIRE_ENGINES")):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return min(max(memory // _BYTES_FOR_EACH, 1), 4)
    if not (text.isascii() and text.isdigit() and len(text) <= 2):
        raise InvalidInput(f"PORTFIRE_ENGINES is {text!r}, but must be a whole number from 0 to 99")
    return int(text)


def idle_seconds(environment: Mapping[str, str]) -> float:
    """How long the private server, and an engine, stay with nothing to do."""
    text = environment.get("PORTFIRE_IDLE_TIMEOUT") or "10m"
    try:
        return units.seconds(text)
    except ValueError as expected:
        raise InvalidInput(f"PORTFIRE_IDLE_TIMEOUT is {text!r}, but must be {expected}") from None

"""What a preflight reports."""

from typing import Literal

from msgspec import Struct

Level = Literal["blocks", "unchecked", "changes"]
"""The gravest first."""


class Finding(Struct, frozen=True):
    level: Level
    check: str
    subject: str
    message: str

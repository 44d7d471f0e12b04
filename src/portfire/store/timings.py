"""How long steps took, read straight from the file, so that a command needs no server for it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from msgspec import DecodeError, json

from portfire.workflows.run import Run

_LATEST = "SELECT record FROM runs WHERE workflow = ? AND state = 'succeeded' ORDER BY position DESC LIMIT 1"
_PATIENCE = 0.2


def step_seconds(database: Path, workflow: str) -> dict[str, float]:
    """As when the workflow last succeeded. They are a mere hint, so an unreadable store gives none."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", _PATIENCE, uri=True)) as store:
            row = store.execute(_LATEST, [workflow]).fetchone()
        return json.decode(row[0], type=Run).seconds if row else {}
    except (sqlite3.Error, DecodeError):
        return {}

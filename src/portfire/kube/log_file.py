"""A container's log, gathered in a file from readings that overlap, with no line lost or doubled.

The API has no offsets, only "since this second". So each reading starts a little early, and is skipped up
to the last line that was kept, which is known by its timestamp. That place is noted in a second file, after
the lines themselves. If the process dies in between, the log is longer than the note says, and that many
bytes of the next reading are dropped.
"""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

OVERLAP_SECONDS = 2
"""Standard output and standard error are stamped apart, so stamps can step back a little."""

_LINE = re.compile(rb"^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)) (.*\n?)", re.MULTILINE)
_NOTE_BYTES = 200


class _Place(Struct):
    size: int = 0
    stamp: str = ""
    """Of the last line kept."""
    repeats: int = 0
    """How many lines in a row have had that stamp."""
    latest: str = ""
    """The latest stamp kept. A later line is new, even if rotation has taken the last line kept."""


class LogFile:
    """Takes one reading at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._note = path.with_name(f"{path.name}.place")
        try:
            self._place = msgspec.json.decode(self._note.read_bytes(), type=_Place)
        except (FileNotFoundError, msgspec.DecodeError):
            self._place = _Place()
        self._repeats_to_skip = 0
        self._unfinished: list[tuple[bytes, bytes]] = []

    def begin(self) -> dict[str, str]:
        """Starts a reading, and returns the query that asks for it."""
        self._repeats_to_skip = self._place.repeats
        if not self._place.stamp:
            return {"timestamps": "true"}
        since = datetime.fromtimestamp(_instant(self._place.stamp)[0] - OVERLAP_SECONDS, UTC)
        return {"timestamps": "true", "sinceTime": since.strftime("%Y-%m-%dT%H:%M:%SZ")}

    def take(self, data: bytes) -> None:
        """Adds the reading's next lines. Those with no stamp are the kubelet's remarks, and are left out."""
        lines = self._unseen(_LINE.findall(data))
        if lines:
            self._unfinished = [] if lines[-1][1].endswith(b"\n") else [lines.pop()]
            self._append(lines)

    def end(self) -> None:
        """Adds a last line that had no line feed, once the container can print no more."""
        self._append(self._unfinished)
        self._unfinished = []

    def _unseen(self, lines: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        for index, (stamp, _) in enumerate(lines):
            if not self._repeats_to_skip or _instant(stamp.decode()) > _instant(self._place.latest):
                self._repeats_to_skip = 0
                return lines[index:]
            self._repeats_to_skip -= stamp.decode() == self._place.stamp
        return []

    def _append(self, lines: list[tuple[bytes, bytes]]) -> None:
        if not lines:
            return
        before, text = self._place, b"".join(text for _, text in lines)
        with self._path.open("ab") as log:
            log.write(text[max(log.tell() - before.size, 0) :])
        last = lines[-1][0]
        repeats = next((n for n, line in enumerate(reversed(lines)) if line[0] != last), None)
        if repeats is None:
            repeats = len(lines) + (before.repeats if last.decode() == before.stamp else 0)
        stamps = [max(stamp for stamp, _ in lines).decode(), last.decode(), before.latest]
        self._place = _Place(
            before.size + len(text), last.decode(), repeats, max(filter(None, stamps), key=_instant)
        )
        note = os.open(self._note, os.O_WRONLY | os.O_CREAT, 0o600)
        try:  # one small write in place, which a crash cannot split
            os.write(note, msgspec.json.encode(self._place).ljust(_NOTE_BYTES))
        finally:
            os.close(note)


def _instant(stamp: str) -> tuple[int, float]:
    """Whole seconds and their fraction apart, since one float cannot hold nanoseconds."""
    fraction = re.search(r"\.\d+", stamp)
    whole = datetime.fromisoformat(stamp).replace(microsecond=0)
    return int(whole.timestamp()), float(fraction[0]) if fraction else 0

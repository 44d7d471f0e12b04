"""The runner's standard output: the steps' lines and the reports, each written whole."""

from __future__ import annotations

import os
import re
import threading
import time
from contextlib import suppress

from portfire.driver.protocol import Report, output_prefix, report_line

_LONGEST_LINE = 16 << 20
_LONGEST_MESSAGE = 1000
_LINE_END = re.compile(rb"\r\n|[\r\n]")
_writing = threading.Lock()


def report(what: Report) -> None:
    what = what.copy()
    what.setdefault("at", time.time())
    if len(what.get("message", "")) > _LONGEST_MESSAGE:
        what["message"] = what["message"][:_LONGEST_MESSAGE] + "..."
    _write(report_line(what))


class Lines:
    """What one step prints. A carriage return ends a line too, as it would hide the prefix."""

    def __init__(self, step: str) -> None:
        self._prefix = output_prefix(step)
        self._open = bytearray()
        self._after_return = False
        self.last = ""
        """The last line that is not blank."""

    def add(self, chunk: bytes) -> None:
        if self._after_return and chunk.startswith(b"\n"):
            chunk = chunk[1:]
        self._after_return = chunk.endswith(b"\r")
        *lines, rest = _LINE_END.split(chunk)
        if lines:
            lines[0], self._open = bytes(self._open) + lines[0], bytearray()
            _write(b"".join(self._prefix + line + b"\n" for line in lines))
            said = next((line for line in reversed(lines) if line.strip()), None)
            self.last = said[:_LONGEST_MESSAGE].decode(errors="replace").strip() if said else self.last
        self._open += rest
        if len(self._open) > _LONGEST_LINE:
            self.finish()

    def finish(self) -> None:
        if self._open:
            self.add(b"\n")

    def say(self, text: str) -> None:
        """A remark of the runner's own."""
        _write(self._prefix + f"portfire: {' '.join(text.split())}\n".encode(errors="replace"))


def _write(data: bytes) -> None:
    unwritten = memoryview(data)
    with _writing, suppress(BrokenPipeError):  # the JVM has died, which the runner is about to notice
        while unwritten:
            unwritten = unwritten[os.write(1, unwritten) :]

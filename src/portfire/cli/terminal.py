"""Writing for people. A job's names and messages are text, and never steer the terminal."""

import os
import sys
from collections.abc import Sequence

from msgspec import json

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def one_line(text: str) -> str:
    return " ".join(text.splitlines()).translate(_CONTROLS)


def say(message: str) -> None:
    """Portfire's own words go to standard error, which leaves standard output to the job."""
    lines = "\n".join(map(one_line, message.splitlines()))
    write(2, f"portfire: {lines}\n".encode(errors="backslashreplace"))


def write(descriptor: int, data: bytes) -> bool:
    """Whether anyone still reads it."""
    stream = (sys.stdout if descriptor == 1 else sys.stderr).buffer
    try:
        stream.write(data)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        return False
    return True


def print_json(value: object) -> None:
    write(1, json.format(json.encode(value)) + b"\n")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """On a terminal, the last column of a table with three or more is cut to fit."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = (
        max(columns(1), sum(widths[:-1]) + 2 * len(widths) + 20) if len(widths) > 2 and os.isatty(1) else None
    )
    lines = ("  ".join(map(str.ljust, row[:-1], widths)) + "  " + row[-1] for row in cells)
    write(1, "".join(line.rstrip()[:room] + "\n" for line in lines).encode())


def columns(descriptor: int) -> int:
    return os.get_terminal_size(descriptor).columns or 80

"""Writing for people. A job's names and messages are text, and never steer the terminal."""

import os
from collections.abc import Sequence
from select import select

from msgspec import json

from portfire.errors import PortfireError

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


class OutputLost(PortfireError):
    """Standard output has failed, as on a full disk."""


def one_line(text: str) -> str:
    return " ".join(text.splitlines()).translate(_CONTROLS)


def say(message: str) -> None:
    """Portfire's own words go to standard error, which leaves standard output to the job."""
    lines = "\n".join(map(one_line, message.splitlines()))
    write(2, f"portfire: {lines}\n".encode(errors="backslashreplace"))


def fill_closed_streams() -> None:
    """Otherwise the next file opened, such as the server's socket, would pass for a standard stream."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def write(descriptor: int, data: bytes) -> bool:
    """Whether anyone still reads it. Standard output that is lost in any other way is an error, once."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # another process that shares the pipe or terminal made it non-blocking
            select([], [descriptor], [])
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            if descriptor == 1 and not isinstance(error, BrokenPipeError):
                raise OutputLost(f"standard output cannot be written: {error.strerror}") from None
            return False
    return True


def print_line(text: str) -> None:
    write(1, f"{text}\n".encode())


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


def is_live(descriptor: int) -> bool:
    """Whether what is written there can be erased again."""
    return os.isatty(descriptor) and os.environ.get("TERM") != "dumb"


def columns(descriptor: int) -> int:
    return os.get_terminal_size(descriptor).columns or 80

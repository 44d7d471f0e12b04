"""What the server, an attendant and a host tell each other.

The host greets, and the attendant sends the `Job` and the pipe for its output. The host answers `declined`,
or hangs up, if none of the job's code has run or will. Otherwise the job's own process answers `group`. When
that has ended, the host says `code`, or says `leaving` and ends the JVM, whose exit code is then the job's.
"""

from __future__ import annotations

import json
import os
import socket
from array import array
from typing import Any, TypedDict

_HEADER_BYTES = 4


class Job(TypedDict):
    id: str
    script: str
    arguments: list[str]
    py_files: list[str]
    settings: dict[str, str]
    """Those that the engine was not started with."""
    variables: dict[str, str]
    """Likewise."""
    cold_command: list[str]
    """spark-submit and all of the job's options."""
    environment: dict[str, str]


class Plan(TypedDict):
    """How a job gets an engine."""

    root: str
    """The folder of all engines."""
    key: str
    """A digest of all that a running JVM cannot change."""
    command: list[str]
    """spark-submit and the engine's options, less the file for `properties`."""
    properties: str
    most_engines: int
    idle_seconds: float
    may_wait: bool
    job: Job


def send(connection: socket.socket, message: object, descriptor: int | None = None) -> None:
    body = json.dumps(message).encode()
    rights = [] if descriptor is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", [descriptor]))]
    connection.sendmsg([len(body).to_bytes(_HEADER_BYTES, "big")], rights)
    connection.sendall(body)


def receive(connection: socket.socket, descriptors: list[int] | None = None) -> Any:
    """The next message, or None if the other side has gone."""
    try:
        header, rights, _, _ = connection.recvmsg(_HEADER_BYTES, socket.CMSG_SPACE(4))
        for _, _, data in rights if descriptors is not None else ():
            assert descriptors is not None
            descriptors += array("i", data)
        body, size = b"", int.from_bytes(header, "big")
        while len(body) < size and (piece := connection.recv(size - len(body))):
            body += piece
    except ConnectionError:
        return None
    return json.loads(body) if header and len(body) == size else None


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]

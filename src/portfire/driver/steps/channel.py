"""Messages between the runner and one step's process: lines of JSON on a socket."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._unread = b""
        self._sending = threading.Lock()
        self._asking = threading.Lock()

    def tell(self, kind: str, body: object = None) -> None:
        with self._sending:
            self.socket.sendall(json.dumps([kind, body]).encode() + b"\n")

    def ask(self, kind: str, body: object = None) -> Any:
        with self._asking:
            self.tell(kind, body)
            while True:
                answers = self.receive()
                if answers is None:
                    raise ConnectionError("the runner of this step has gone")
                if answers:
                    return answers[0][1]

    def receive(self) -> list[tuple[str, Any]] | None:
        """The messages that one read completes, or None once the other side has gone."""
        try:
            chunk = self.socket.recv(1 << 16)
        except (ConnectionError, BlockingIOError):
            return None
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        return [json.loads(line) for line in lines] if chunk else None

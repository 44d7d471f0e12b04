"""The port that a job's environment names as its JVM's.

The job's own pyspark goes straight to the JVM. Whatever comes here is another program, such as a script that
the job has started. It is let through, as under spark-submit, but nothing watches what it does.
"""

from __future__ import annotations

import socket
import threading
from contextlib import suppress

_LOOPBACK = "127.0.0.1"


class Tripwire:
    def __init__(self, jvm_port: int) -> None:
        self._jvm_port = jvm_port
        self.listener = socket.create_server((_LOOPBACK, 0))
        self.port: int = self.listener.getsockname()[1]

    def let_through(self) -> None:
        outer = self.listener.accept()[0]
        inner = socket.create_connection((_LOOPBACK, self._jvm_port))
        for pair in ((outer, inner), (inner, outer)):
            threading.Thread(target=_relay, args=pair, daemon=True).start()


def _relay(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)

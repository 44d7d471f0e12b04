"""Reaches the user's server, starting one if there is none.

Whoever wins the lock binds the socket and hands both to the new process. So other commands can connect at
once, and wait in the socket's backlog for the one server that there can be.
"""

import os
import re
import socket
import sys
import time
from typing import TYPE_CHECKING

from portfire.errors import PortfireError
from portfire.home import Home
from portfire.spec.lingering import idle_seconds

if TYPE_CHECKING:
    from subprocess import Popen

PATIENCE = 30
"""How long a server may take to come or go."""

_LOG_BYTES = 1 << 20
# What Python needs to start and to trust certificates. The rest of a caller's environment is its job's alone.
_INHERITED = "HOME|PATH|LANG|LC_(ALL|CTYPE)|TMPDIR|PYTHON[A-Z0-9]+|(LD|DYLD)_[A-Z_]+_PATH|SSL_CERT_(FILE|DIR)"


class PrivateServer:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._started: Popen[bytes] | None = None

    def connect(self) -> socket.socket:
        home, deadline = self._home, time.monotonic() + PATIENCE
        home.prepare()
        try:
            while not (connection := home.connect()):
                if (lock := home.try_lock()) is not None:
                    try:
                        self._start(lock)
                    finally:
                        os.close(lock)
                elif time.monotonic() < deadline:
                    time.sleep(0.005)
                else:
                    raise PortfireError(f"the server whose id is in {home.pid} does not listen")
        except OSError as error:
            raise PortfireError(f"{error.filename or home.socket}: {error.strerror or error}") from None
        return connection

    def failure(self) -> PortfireError:
        log = self._home.server_log
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        return PortfireError(f"the server failed: {lines[-1] if lines else 'it left no message'} (see {log})")

    def _start(self, lock: int) -> None:
        import subprocess

        # The lock is free, so the last one has exited. If it gave up by itself, so would the next.
        if self._started and self._started.wait() > 0:
            self._started = None
            raise self.failure()
        home, idle = self._home, idle_seconds(os.environ)
        full = home.server_log.exists() and home.server_log.stat().st_size > _LOG_BYTES
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (os.O_TRUNC if full else 0)
        with home.listen() as listener, open(os.open(home.server_log, flags, 0o600), "wb") as log:
            arguments = (home.folder, lock, listener.fileno(), idle)
            self._started = subprocess.Popen(
                [sys.executable, "-P", "-m", "portfire.server", *map(str, arguments)],
                env={name: value for name, value in os.environ.items() if re.fullmatch(_INHERITED, name)},
                cwd=home.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(lock, listener.fileno()),
                start_new_session=True,
            )

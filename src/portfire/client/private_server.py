"""Reaches the user's server, starting one if there is none.

Whoever wins the lock binds the socket and hands both to the new process. So other commands can connect at
once, and wait in the socket's backlog for the one server that there can be.
"""

import os
import socket
import sys
import time

from portfire.errors import InvalidInput, PortfireError
from portfire.home import Home

_PATIENCE = 30
_LOG_BYTES = 1 << 20
# What Python needs to start and to trust certificates. The rest of a caller's environment is its job's alone.
_INHERITED = ("HOME", "PATH", "LANG", "LC_", "TMPDIR", "PYTHON", "LD_LIBRARY_PATH", "DYLD_", "SSL_CERT_")


def connect(home: Home) -> socket.socket:
    home.prepare()
    deadline = time.monotonic() + _PATIENCE
    try:
        while not (connection := home.connect()):
            if (lock := home.try_lock()) is not None:
                _start(home, lock)
            elif time.monotonic() < deadline:
                time.sleep(0.005)  # a server is on its way in or out
            else:
                raise PortfireError(
                    f"a server holds {home.lock}, but does not listen; its id is in {home.pid}"
                )
    except OSError as error:
        raise PortfireError(f"{error.filename or home.socket}: {error.strerror or error}") from None
    return connection


def last_words(home: Home) -> str:
    """Why the server has gone, as far as its log says."""
    try:
        lines = home.server_log.read_text(errors="replace").splitlines()
    except OSError:
        lines = []
    return f"{lines[-1] if lines else 'it left no message'} (see {home.server_log})"


def _start(home: Home, lock: int) -> None:
    import subprocess

    try:
        full = home.server_log.exists() and home.server_log.stat().st_size > _LOG_BYTES
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (os.O_TRUNC if full else 0)
        idle_seconds = _idle_seconds()
        with home.listen() as listener, open(os.open(home.server_log, flags, 0o600), "wb") as log:
            arguments = (home.folder, lock, listener.fileno(), idle_seconds)
            subprocess.Popen(
                [sys.executable, "-P", "-m", "portfire.server", *map(str, arguments)],
                env={name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
                cwd=home.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(lock, listener.fileno()),
                start_new_session=True,
            )
    finally:
        os.close(lock)


def _idle_seconds() -> float:
    from portfire.spec.units import seconds

    text = os.environ.get("PORTFIRE_IDLE_TIMEOUT") or "10m"
    try:
        return seconds(text)
    except ValueError as expected:
        raise InvalidInput(f"PORTFIRE_IDLE_TIMEOUT is {text!r}, but must be {expected}") from None

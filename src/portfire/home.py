"""`PORTFIRE_HOME`: the folder with one user's store, logs and socket, closed to everyone else."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from portfire.errors import PortfireError

# The size of sun_path on macOS, less its terminator. Linux allows four more.
_MAX_SOCKET_PATH = 103


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = folder / "portfire.db"
        self.logs = folder / "jobs"
        self.runs = folder / "runs"
        self.engines = folder / "engines"
        self.settings = folder / "config.yaml"
        self.served_settings = folder / "server.config"
        """A link to the settings file of `portfire serve --config`, while that runs."""
        self.queues = folder / "queues.json"
        """The last good tree of queues."""
        self.bundles = folder / "bundles"
        """Workflows' steps, packed for drivers on other machines."""
        self.lock = folder / "server.lock"
        self.socket = folder / "server.sock"
        self.pid = folder / "server.pid"
        self.server_log = folder / "server.log"

    @classmethod
    def of_user(cls) -> "Home":
        stated = os.environ.get("PORTFIRE_HOME") or "~/.portfire"
        try:
            return cls(Path(stated).expanduser().absolute())
        except (RuntimeError, FileNotFoundError):  # no such user, or the current folder is gone
            raise PortfireError(f"cannot tell where {stated} is; set PORTFIRE_HOME to a full path") from None

    @classmethod
    def of_attempt(cls, folder: Path) -> "Home":
        return cls(folder.absolute().parents[3])

    def attempt_folder(self, job_id: str, number: int) -> Path:
        # Split by the id's start, so that no folder holds very many.
        return self.logs / f"{job_id[:2]}/{job_id}/{number}"

    def run_folder(self, run_id: str) -> Path:
        """Holds what a workflow's run needs in order to resume, until it has succeeded or is cleaned."""
        return self.runs / run_id

    def prepare(self) -> None:
        """Makes the folder, or makes sure that the one there is private."""
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            status = self.folder.stat()
            if status.st_uid != os.getuid():
                raise PortfireError(f"PORTFIRE_HOME is {self.folder}, which belongs to another user")
            if status.st_mode & 0o077:
                self._close_to_others()
        except OSError as error:
            raise PortfireError(f"PORTFIRE_HOME is {self.folder}: {error.strerror}") from None

    def try_lock(self) -> int | None:
        """A descriptor whose holder is this home's one server, or None if there is one already."""
        descriptor = os.open(self.lock, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def listen(self) -> "socket.socket":
        """Only for the holder of the lock."""
        self.socket.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        with self._socket_path() as path:
            listener.bind(path)
        self.socket.chmod(0o600)
        listener.listen(1024)
        return listener

    def connect(self) -> "socket.socket | None":
        """None if no server listens."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            with self._socket_path() as path:
                connection.connect(path)
        except (FileNotFoundError, ConnectionError):
            connection.close()
            return None
        return connection

    def _close_to_others(self) -> None:
        # A folder that has other uses, such as /tmp or a checkout, is not Portfire's to lock up.
        if self.lock.exists() or all(path in (self.settings, self.lock) for path in self.folder.iterdir()):
            self.folder.chmod(0o700)
        elif self.folder.stat().st_mode & 0o077:  # unless another first command has just closed it
            raise PortfireError(
                f"PORTFIRE_HOME is {self.folder}, which holds other files and is open to other users;"
                " name a folder of its own, or run `chmod 700` on this one"
            )

    @contextmanager
    def _socket_path(self) -> Iterator[str]:
        if len(os.fsencode(self.socket)) <= _MAX_SOCKET_PATH:
            yield str(self.socket)
            return
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(dir="/tmp") as short:
            os.symlink(self.folder, f"{short}/home")
            yield f"{short}/home/{self.socket.name}"

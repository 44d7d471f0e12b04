"""Running commands, and keeping track of a cluster's daemons."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

POLL_SECONDS = 0.1
PATIENCE_SECONDS = 180


class BedError(RuntimeError):
    """The test bed could not be installed, started or reached."""


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    """A command's output; if it fails, an error that quotes it."""
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise BedError(f"failed: {shlex.join(map(str, argv))}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def kill(pids: Iterable[int]) -> None:
    """Kill processes, and wait until they have let go of their ports and files."""
    handles = []
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            handles.append(os.pidfd_open(pid))
            signal.pidfd_send_signal(handles[-1], signal.SIGKILL)
    for handle in handles:
        exited = select.poll()
        exited.register(handle, select.POLLIN)
        exited.poll(PATIENCE_SECONDS * 1000)
        os.close(handle)


class Daemons:
    """Daemons that run in one folder. Their ids and logs are kept there, so any process can stop them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, argv: Sequence[str | Path]) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            self._children[name] = child = subprocess.Popen(
                argv,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self._folder / f"{name}.pid").write_text(str(child.pid))

    def pid(self, name: str) -> int | None:
        """The daemon's id, if it is running."""
        try:
            pid = int((self._folder / f"{name}.pid").read_text())
            # A recorded id may have been reused; ours work in the folder.
            return pid if Path(f"/proc/{pid}/cwd").readlink() == self._folder else None
        except OSError:
            return None

    def stop(self, name: str) -> None:
        if pid := self.pid(name):
            kill([pid])
        if child := self._children.pop(name, None):
            child.kill()
            child.wait()
        (self._folder / f"{name}.pid").unlink(missing_ok=True)

    def stop_all(self) -> None:
        for file in list(self._folder.glob("*.pid")):
            self.stop(file.stem)

    def log(self, name: str) -> str:
        return (self._folder / f"{name}.log").read_text(errors="replace")

    def wait_for(self, what: str, ready: Callable[[], object]) -> None:
        """Poll until `ready()`. Errors quote the logs, which are about to be removed with the folder."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not ready():
            exited = [name for name, child in self._children.items() if child.poll() is not None]
            if exited or time.monotonic() > deadline:
                cause = f"{' and '.join(exited)} exited" if exited else "timed out"
                logs = "".join(f"\n--- {name}\n{self.log(name)[-2000:]}" for name in exited or self._children)
                raise BedError(f"{cause} while waiting for {what}{logs}")
            time.sleep(POLL_SECONDS)

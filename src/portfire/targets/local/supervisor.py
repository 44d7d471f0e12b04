"""Starts one spark-submit and records its start and end, so that a job needs no server to outlive it.

Run as a script, with the standard library alone, in the attempt's folder. It is sent an exclusive flock on
`LOCK` and hands it on to spark-submit, so the lock is held for as long as either lives, whatever becomes of
process ids. `STARTED` is on disk before spark-submit runs. Hence a free lock with no `STARTED` means that
nothing ran and nothing will, and a free lock with no `ENDED` means that the exit code is lost.

For a job that can be warm, an attendant stands in for spark-submit, and becomes it if no engine will do.

A later version of the server may adopt a run, so these names and records must stay readable.
"""

import json
import marshal
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict, cast

if TYPE_CHECKING:
    from portfire.driver.warm.messages import Plan

LOCK = "lock"
BELL = "bell"
"""A FIFO that gets a byte after each record. Not its end of file, which macOS does not report to kqueue."""
STARTED = "started"
ENDED = "ended"
STOPPED = "stopped"
"""Made by the server before it ends the job."""
SIGNALLED = "signalled"
"""Made by the server before it passes on a signal."""
WARMTH = "warmth"
"""How the job started, and on an engine the group and session of its Python."""
PROPERTIES = "spark.properties"

GRACE_SECONDS = 10
SPARE = "--spare"
"""Says that it has time to load what a warm job needs."""


class Launch(TypedDict):
    """Arrives on standard input, which keeps the caller's environment off the disk."""

    command: list[bytes]
    folder: bytes
    environment: dict[bytes, bytes]
    umask: int
    properties: bytes
    warm: "Plan | str"
    """Or why it starts cold."""


def lingers(group: int, session: int, if_unsure: bool) -> bool:
    """Whether processes remain in a group whose leader has ended.

    The JVM closes inherited descriptors in its children, so a Python driver holds no lock. Its ids are
    trusted only if the session matches too and no new leader has taken the group's.
    """
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    import subprocess

    try:
        table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "pgid=", "-o", "stat="], text=True)
    except (OSError, subprocess.CalledProcessError):
        return if_unsure
    rows = (line.split() for line in table.splitlines())
    members = [int(pid) for pid, pgid, state in rows if int(pgid) == group and not state.startswith("Z")]
    if group in members:
        return False
    for pid in members:
        with suppress(OSError):
            return os.getsid(pid) == session
    return False


def send(group: int, number: int) -> None:
    # macOS answers EPERM for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def main() -> None:
    sys.path.append(os.path.normpath(os.path.join(__file__, *[os.pardir] * 4)))
    if SPARE in sys.argv:
        import portfire.driver.warm.attendant  # noqa: F401
    try:
        launch = _receive()
    except EOFError:  # the server died before or while writing; the next one starts afresh
        return
    if os.fork():  # so that the server has no child to reap
        os._exit(0)
    os.umask(0o077)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # A `killall python` or a logout must not cost a job its exit code.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(PROPERTIES, "wb") as file:
        file.write(launch["properties"])
    try:
        ending = _supervise(launch)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(PROPERTIES)
    if os.path.exists(STARTED):
        _record(ENDED, **ending)


def _receive() -> Launch:
    """Also enters the attempt's folder, and takes its lock and its logs."""
    with socket.socket(fileno=os.dup(0)) as server:
        descriptors = socket.recv_fds(server, 1, 3)[1]
    folder, launch = marshal.loads(sys.stdin.buffer.read())
    lock, *logs = descriptors
    os.set_inheritable(lock, True)
    for number, log in enumerate(logs, 1):
        os.dup2(log, number)
        os.close(log)
    os.chdir(folder)
    return cast(Launch, launch)


def _supervise(launch: Launch) -> dict[str, Any]:
    complaints, complain = os.pipe()
    if not (group := os.fork()):
        _become_job(launch, complain)
    os.close(complain)
    refusal = os.read(complaints, 4096).decode(errors="replace")
    code = os.waitstatus_to_exitcode(os.waitpid(group, 0)[1])
    stopped = os.path.exists(STOPPED) or (code != 0 and os.path.exists(SIGNALLED))
    if code or stopped:
        # A Python driver outlives its JVM, and must not run beside a retry.
        groups = [(group, os.getsid(0)), *_group_on_engine()]
        for each, session in groups:
            if not stopped and (each == group or lingers(each, session, if_unsure=True)):
                send(each, signal.SIGTERM)
            _clear(each, session)
    return {"code": code, "stopped": stopped, "refusal": refusal}


def _become_job(launch: Launch, complain: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        # Ignored and blocked signals are inherited, from Python itself and from whoever started the server.
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            with suppress(OSError):
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        _record(STARTED, group=os.getpid(), session=os.getsid(0), supervisor=os.getppid())
        plan = launch.get("warm", "its server is of an earlier version")
        _note(how=f"cold, since {plan if isinstance(plan, str) else _attend(plan, launch)}")
        _become(launch["command"], launch)
    except OSError as error:
        path = os.fsencode(error.filename or launch["command"][0])
        os.write(complain, path + f": {error.strerror}".encode())
    finally:
        os._exit(127)


def _become(command: list[bytes], launch: Launch) -> NoReturn:
    os.umask(launch["umask"])
    os.chdir(launch["folder"])
    os.execve(command[0], command, launch["environment"])


def _attend(plan: "Plan", launch: Launch) -> str:
    """Ends as the job does on an engine, or returns why it must start cold."""
    from portfire.driver.warm.attendant import attend
    from portfire.driver.warm.choosing import Cold

    # A host that has gone must be an error to handle, not the end of this process.
    signal.signal(signal.SIGPIPE, lambda *_: None)
    try:
        code = attend(plan, lambda command: _become([*map(os.fsencode, command)], launch), _note)
    except Cold as reason:
        return str(reason)
    except Exception as error:  # the job may have begun, so this must not pass for a refusal
        print(f"portfire: lost touch with the job's engine: {error!r}", file=sys.stderr, flush=True)
        code = 1
    if code < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _note(**facts: object) -> None:
    with suppress(OSError):
        with open(f"{WARMTH}.new", "w") as file:
            json.dump(facts, file)
        os.rename(f"{WARMTH}.new", WARMTH)


def _group_on_engine() -> list[tuple[int, int]]:
    with suppress(OSError, KeyError), open(WARMTH) as file:
        facts = json.load(file)
        return [(facts["group"], facts["session"])]
    return []


def _clear(group: int, session: int) -> None:
    """Gives what is left of the group time to tidy up, then kills it."""
    deadline, pause = time.monotonic() + GRACE_SECONDS, 0.005
    while lingers(group, session, if_unsure=True):
        if (overdue := time.monotonic() - deadline) > 0:
            send(group, signal.SIGKILL)
            if overdue > 1:  # beyond killing, or zombies that cannot be told apart without `ps`
                return
        time.sleep(pause)
        pause = min(2 * pause, 0.25)


def _record(name: str, **facts: object) -> None:
    with open(f"{name}.new", "w") as file:
        json.dump({"at": time.time(), **facts}, file)
        file.flush()
        os.fsync(file.fileno())
    os.rename(f"{name}.new", name)
    folder = os.open(".", os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    with suppress(OSError):
        # Opened for reading too, so that the lack of a listener raises no SIGPIPE.
        bell = os.open(BELL, os.O_RDWR | os.O_NONBLOCK)
        os.write(bell, b".")
        os.close(bell)


if __name__ == "__main__":
    main()

"""Starts an engine. Its keeper is the JVM's parent: it records the exit code, and clears up afterwards."""

from __future__ import annotations

import fcntl
import os
import signal
import time
from contextlib import suppress
from typing import Callable, NoReturn

from portfire.driver.warm.folder import EXIT, LEAVE, LIFE, LOGS, PROPERTIES, TURN, EngineFolder
from portfire.driver.warm.messages import Plan

ENTRY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "entry.py")

Become = Callable[["list[str]"], NoReturn]
"""Replaces the process with a command, in the caller's folder and environment and with the caller's umask."""


def start(plan: Plan, become: Become) -> tuple[EngineFolder, int]:
    """A new engine, and the lock on its first turn."""
    engine = EngineFolder(os.path.join(plan["root"], f"{plan['key']}-{os.urandom(3).hex()}"))
    os.mkdir(engine.path, 0o700)
    for name in (TURN, LIFE, EXIT, *LOGS):
        engine.append(name)
    engine.append(PROPERTIES, plan["properties"].encode())
    turn, life = engine.open(TURN), engine.open(LIFE)
    fcntl.flock(turn, fcntl.LOCK_EX)
    fcntl.flock(life, fcntl.LOCK_EX)
    if not os.fork():
        try:
            _keep(engine, life, plan, become)
        finally:
            os._exit(0)
    os.close(life)
    return engine, turn


def remove(engine: EngineFolder) -> None:
    import shutil

    shutil.rmtree(engine.path, ignore_errors=True)


def _keep(engine: EngineFolder, life: int, plan: Plan, become: Become) -> None:
    os.setsid()
    os.chdir("/")
    for number, name in enumerate(LOGS, 1):
        os.dup2(engine.open(name, os.O_WRONLY | os.O_APPEND), number)
    # Among the rest are the locks of the job that happens to start the engine.
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2 and descriptor != life:
            with suppress(OSError):
                os.close(descriptor)
    exit_code = engine.open(EXIT, os.O_WRONLY)
    if not (jvm := os.fork()):
        os.setpgid(0, 0)
        engine.describe(pid=os.getpid(), started=time.time(), used=time.time(), jobs=0)
        options = ["--properties-file", engine.file(PROPERTIES)]
        become([*plan["command"], *options, ENTRY, "host", engine.path, str(plan["idle_seconds"])])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    status = os.waitpid(jvm, 0)[1]
    with suppress(OSError):
        os.killpg(jvm, signal.SIGKILL)
    with suppress(OSError):
        engine.append(LEAVE)
    os.write(exit_code, b"%d" % (-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)))
    remove(engine)

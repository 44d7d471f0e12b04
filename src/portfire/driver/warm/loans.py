"""A new JVM for a job that is under way, and turns out to need one that has never had a context."""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
import time

from portfire.driver.warm.folder import LIFE, LOGS, EngineFolder
from portfire.driver.warm.keeper import ENTRY
from portfire.driver.warm.messages import Job

_LOAN = "loan"
"""Locked by the lent JVM."""
_LENT = "lent"
_RETURNED = "returned"
_GATEWAY = ("PYSPARK_GATEWAY_PORT", "PYSPARK_GATEWAY_SECRET")


def borrow(engine: EngineFolder, job: Job, name: str, folder: str, umask: int) -> None:
    """In the job: starts spark-submit with the job's own options, and points pyspark at its JVM."""
    loan = engine.open(_LOAN, os.O_RDONLY | os.O_CREAT)
    fcntl.flock(loan, fcntl.LOCK_EX)
    stdout, stderr = (engine.open(log, os.O_WRONLY | os.O_APPEND) for log in LOGS)
    lender = subprocess.Popen(
        [*job["cold_command"], "--name", name, ENTRY, "lend", engine.path],
        env=job["environment"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        pass_fds=[loan],
        preexec_fn=lambda: os.umask(umask),
    )
    for descriptor in (loan, stdout, stderr):
        os.close(descriptor)
    while not (lent := engine.read(_LENT)).endswith(b"}"):
        if lender.poll() is not None:
            raise RuntimeError(f"spark-submit exited with code {lender.returncode} before its JVM was ready")
        time.sleep(0.02)
    engine.take(_LENT)
    lender.returncode = 0  # it outlives this process, which is no cause for a warning
    os.environ.update(json.loads(lent))


def lend(engine: EngineFolder) -> None:
    """As that spark-submit's application: keeps the JVM until the job has ended."""
    engine.append(_LENT, json.dumps({name: os.environ[name] for name in _GATEWAY}).encode())
    while engine.is_locked(LIFE) and not engine.has(_RETURNED):
        time.sleep(0.02)


def settle(engine: EngineFolder) -> None:
    """In the host: waits for any lent JVM to end."""
    if engine.has(_LOAN):
        engine.append(_RETURNED)
        while engine.is_locked(_LOAN):
            time.sleep(0.01)
        for name in (_LOAN, _LENT, _RETURNED):
            engine.take(name)

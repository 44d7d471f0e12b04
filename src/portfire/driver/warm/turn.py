"""One job's turn on the engine, as the host sees it: from the fork to the end of the job's process."""

from __future__ import annotations

import os
import select
import signal
import socket
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from portfire.driver.warm.ahead import Ahead
from portfire.driver.warm.folder import EngineFolder
from portfire.driver.warm.guest import PORT, Guest
from portfire.driver.warm.jvm import Jvm
from portfire.driver.warm.messages import send
from portfire.driver.warm.notes import note
from portfire.driver.warm.submitting import Submission
from portfire.driver.warm.tripwire import Tripwire


class Turn:
    def __init__(
        self, engine: EngineFolder, jvm: Jvm, ahead: Ahead | None, connection: socket.socket, number: int
    ) -> None:
        self._engine = engine
        self._jvm = jvm
        self._ahead = ahead
        self._connection = connection
        self._number = number
        self._tripwire = Tripwire(jvm.port)

    def run(self, submission: Submission, output: int, listener: socket.socket) -> int:
        """The job's exit code, as a JVM would see it."""
        python_path = submission.python_path()
        # The job gets a group of its own. As under spark-submit it is not the leader, so it may call setsid.
        if not (group := os.fork()):
            time.sleep(10)
            os._exit(0)
        os.setpgid(group, group)
        if not (job := os.fork()):
            listener.close()
            self._become_job(submission, python_path, group, output)
        os.close(output)
        with suppress(OSError):
            os.setpgid(job, group)
        os.kill(group, signal.SIGKILL)
        os.waitpid(group, 0)
        with self._tripwire.listener:
            status = self._wait(job, group)
        self.group = group
        return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def left_processes(self) -> bool:
        try:
            os.killpg(self.group, 0)
        except OSError:
            return False
        return True

    def _become_job(
        self, submission: Submission, python_path: list[str], group: int, output: int
    ) -> NoReturn:
        try:
            jvm_pid = os.getpgid(os.getppid())  # the JVM leads the host's group
            os.setpgid(0, group)
            for descriptor in (1, 2):  # spark-submit, too, joins them
                os.dup2(output, descriptor)
            os.close(output)
            accepted = {"group": group, "session": os.getsid(0), "jvm": jvm_pid, "number": self._number}
            send(self._connection, accepted)
            self._connection.close()
            self._tripwire.listener.close()
            self._jvm.disown()
            os.environ[PORT] = str(self._tripwire.port)
            Guest(self._engine, submission, self._ahead, self._jvm, self._number == 1).run(python_path)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _wait(self, job: int, group: int) -> int:
        alarm, ring = socket.socketpair()
        ring.setblocking(False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(ring.fileno())
        try:
            while not (ended := os.waitpid(job, os.WNOHANG))[0]:
                ready = select.select([alarm, self._connection, self._tripwire.listener], [], [])[0]
                if alarm in ready:
                    alarm.recv(64)
                if self._connection in ready:  # its attendant was killed, so nobody could stop the job
                    with suppress(OSError):
                        os.killpg(group, signal.SIGKILL)
                    os.killpg(0, signal.SIGKILL)
                if self._tripwire.listener in ready:
                    note(self._engine, spoiled="another program used its JVM")
                    if self._ahead:
                        self._ahead.discard(self._jvm.view)
                    self._tripwire.let_through()
            return ended[1]
        finally:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            alarm.close()
            ring.close()

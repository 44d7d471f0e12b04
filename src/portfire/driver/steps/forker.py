"""The process from which steps are forked: it has pyspark loaded, and no thread or connection to pass on.

It leads a process group of its own, so it outlives a runner that is killed, and then kills the steps.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import socket
import sys
import threading
import traceback
from array import array
from contextlib import suppress
from typing import Callable, NamedTuple, NoReturn

from portfire.driver.steps.channel import Channel

_PR_SET_PDEATHSIG = 1


class Process(NamedTuple):
    pid: int
    """Also that of its process group."""
    channel: Channel
    output: int
    """A pipe from its standard output and error."""
    status: int
    """A pipe that gives its exit code, or the negative of its signal, once its group has been killed."""

    def signal(self, number: int) -> None:
        _signal_group(self.pid, number)

    def exit_code(self) -> int:
        return int(os.read(self.status, 16) or -signal.SIGKILL)


class Forker:
    def __init__(self, work: Callable[[Channel], NoReturn]) -> None:
        """To be made while this process has one thread, and has not connected to the JVM."""
        self._lock = threading.Lock()
        self._socket, theirs = socket.socketpair()
        self._pid = os.fork()
        if not self._pid:
            try:
                self._socket.close()
                os.setpgid(0, 0)
                _serve(theirs, work)
            except BaseException:
                traceback.print_exc()
            os._exit(1)  # a step that has gone wrong ends here too
        theirs.close()

    def fork(self) -> Process:
        ours, theirs = socket.socketpair()
        output, status = os.pipe(), os.pipe()
        passed = array("i", [theirs.detach(), output[1], status[1]])
        try:
            with self._lock:
                self._socket.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, passed)])
                pid = self._socket.recv(16)
        finally:
            for descriptor in passed:
                os.close(descriptor)
        if not pid:
            raise OSError("the process that starts steps has died")
        return Process(int(pid), Channel(ours), output[0], status[0])

    def close(self) -> None:
        """Returns once every step has been killed."""
        self._socket.close()
        os.waitpid(self._pid, 0)


def _serve(requests: socket.socket, work: Callable[[Channel], NoReturn]) -> None:
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    statuses: dict[int, int] = {}
    try:
        while True:
            if woken in select.select([requests.fileno(), woken], [], [])[0]:
                os.read(woken, 4096)
                _reap(statuses)
                continue
            request, enclosed, _, _ = requests.recvmsg(1, socket.CMSG_SPACE(3 * array("i").itemsize))
            if not request:
                return
            channel, output, status = array("i", enclosed[0][2])
            pid = os.fork()
            if not pid:
                own = [requests.detach(), woken, waker, status, *statuses.values()]
                statuses.clear()
                _become_step(output, own)
                os.set_inheritable(channel, False)
                work(Channel(socket.socket(fileno=channel)))
            with suppress(OSError):
                os.setpgid(pid, pid)
            os.close(channel)
            os.close(output)
            statuses[pid] = status
            requests.send(b"%d" % pid)
    except ConnectionError:
        return
    finally:
        for pid in statuses:
            _signal_group(pid, signal.SIGKILL)


def _become_step(output: int, unwanted: list[int]) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    nothing = os.open(os.devnull, os.O_RDONLY)
    for stream, descriptor in enumerate([nothing, output, output]):
        os.dup2(descriptor, stream)
    for descriptor in [*unwanted, nothing, output]:
        os.close(descriptor)


def _reap(statuses: dict[int, int]) -> None:
    while statuses:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            return
        _signal_group(pid, signal.SIGKILL)
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        with suppress(BrokenPipeError), open(statuses.pop(pid), "wb") as pipe:
            pipe.write(b"%d" % code)


def _signal_group(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        os.killpg(pid, number)

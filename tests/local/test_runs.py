"""One attempt and its supervisor, driven as the engine drives them, at instants that a command cannot hit."""

import asyncio
import json
import marshal
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.settings import TargetSettings
from portfire.targets.local import supervisor
from portfire.targets.local.target import LocalTarget
from tests.local.tools import GATED, processes, shell_spark, start_record
from tests.user import eventually

pytestmark = pytest.mark.timeout(60)


class Attempt:
    def __init__(self, root, script):
        self.work, self.folder = root / "work", root / "attempt"
        self.work.mkdir(parents=True)
        (self.work / "job.sh").write_text(script)
        by = Submitter(self.work, os.environ | {"SPARK_HOME": str(shell_spark(root / "spark"))})
        self.spec = LocalTarget().prepare(JobSpec(application="job.sh"), TargetSettings("local"), by, False)
        self.access = LocalTarget().access(self.spec, by)
        self.checkpoint = {}

    async def save(self, checkpoint):
        self.checkpoint = checkpoint

    def report(self, progress):
        pass

    def run(self):
        return LocalTarget().runner().run(self)

    def follow(self, meanwhile=None):
        """The outcome. `meanwhile` gets the run, once the job has printed something."""

        async def both():
            run = self.run()
            following = asyncio.create_task(run.follow())
            if meanwhile:
                await asyncio.to_thread(eventually, self.output)
                meanwhile(run)
            return await following

        return asyncio.run(both())

    def abandon_after(self, seconds):
        """Follows a job that does not end, as a server does until it dies."""

        async def briefly():
            await asyncio.wait_for(self.run().follow(), seconds)

        with pytest.raises(TimeoutError):
            asyncio.run(briefly())

    def output(self):
        return (self.folder / "stdout").exists() and (self.folder / "stdout").read_text()

    def release(self):
        (self.work / "go").touch()


@pytest.mark.parametrize(
    ("script", "kind", "code", "message"),
    [
        ("true", "succeeded", 0, ""),
        ("exit 130", "failed", 130, "exited with code 130"),
        ("kill -9 $$", "failed", 137, "was ended by SIGKILL"),
    ],
)
def test_every_follow_reaches_the_same_outcome(tmp_path, script, kind, code, message):
    attempt = Attempt(tmp_path, f"echo once; {script}")
    outcome = attempt.follow()
    assert (outcome.kind, outcome.exit_code, outcome.message) == (kind, code, message)
    assert attempt.follow() == outcome
    assert attempt.output() == "once\n"
    assert asyncio.run(attempt.run().look()) is None


def test_the_end_is_noticed_at_once(tmp_path):
    outcome = Attempt(tmp_path, "sleep 0.3").follow()
    assert time.time() - outcome.ended_at < 0.5


def test_followers_cancelled_at_any_instant_start_one_run(tmp_path):
    attempt = Attempt(tmp_path, GATED)
    for milliseconds in (0, 1, 2, 5, 10, 20, 50):
        attempt.abandon_after(milliseconds / 1000)
    attempt.release()
    assert attempt.follow().exit_code == 7
    assert attempt.output() == "before\nafter\n"


def test_rival_followers_start_one_run(tmp_path):
    attempt = Attempt(tmp_path, "echo once")

    async def rivals():
        return await asyncio.gather(*(attempt.run().follow() for _ in range(5)))

    assert {outcome.kind for outcome in asyncio.run(rivals())} == {"succeeded"}
    assert attempt.output() == "once\n"


def test_a_launch_that_was_cut_short_starts_nothing(tmp_path):
    launch = b"." + marshal.dumps((bytes(tmp_path), {"command": [b"/bin/sh"], "properties": b"spark.a=b"}))
    for length in (0, 1, 20, len(launch) - 1):
        command = [sys.executable, "-IS", supervisor.__file__]
        server, theirs = socket.socketpair()
        with server, theirs:
            server.sendall(launch[:length])
            server.shutdown(socket.SHUT_WR)
            done = subprocess.run(command, stdin=theirs, cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stderr, os.listdir(tmp_path)) == (0, b"", [])


@pytest.mark.parametrize("number", [None, signal.SIGINT])
def test_a_run_stopped_first_never_starts(tmp_path, number):
    attempt = Attempt(tmp_path, "echo ran")
    run = attempt.run()
    run.stop(number)
    assert asyncio.run(run.follow()).kind == attempt.follow().kind == "stopped"
    assert not attempt.output()


def test_a_job_may_outlive_a_signal(tmp_path):
    attempt = Attempt(tmp_path, "trap 'echo caught; exit 0' INT; echo ready; while :; do sleep 0.02; done")
    assert attempt.follow(lambda run: run.stop(signal.SIGINT)).kind == "succeeded"
    assert attempt.output() == "ready\ncaught\n"


def test_stopping_kills_what_ignores_sigterm(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 0.3)
    attempt = Attempt(tmp_path, "trap '' TERM; sleep 50 & echo ready; wait")
    outcome = attempt.follow(lambda run: run.stop())
    assert (outcome.kind, outcome.exit_code) == ("stopped", 137)
    eventually(lambda: not processes(start_record(attempt.folder)["session"]), timeout=3)


def test_stopping_waits_for_a_child_that_is_tidying_up(tmp_path):
    child = "trap 'sleep 0.3; echo tidied; exit' TERM; echo ready; while :; do sleep 0.02; done"
    attempt = Attempt(tmp_path, f"({child}) & wait")
    assert attempt.follow(lambda run: run.stop()).kind == "stopped"
    assert attempt.output() == "ready\ntidied\n"


def test_a_failed_job_leaves_nothing_to_run_beside_its_retry(tmp_path):
    attempt = Attempt(tmp_path, "sleep 50 & exit 1")
    assert attempt.follow().kind == "failed"
    eventually(lambda: not processes(start_record(attempt.folder)["session"]), timeout=3)


def test_a_successful_job_may_leave_a_background_process(tmp_path):
    attempt = Attempt(tmp_path, f"({GATED}) &")
    assert attempt.follow().kind == "succeeded"
    attempt.release()
    eventually(lambda: attempt.output() == "before\nafter\n", timeout=5)


def test_a_driver_without_the_lock_is_waited_for_when_all_above_it_were_killed(tmp_path):
    # As the JVM does for a Python driver, subprocess closes the lock in its child.
    attempt = Attempt(
        tmp_path, f'exec {sys.executable} -c \'import subprocess; subprocess.run(["sh", "d.sh"])\''
    )
    (attempt.work / "d.sh").write_text(GATED)
    attempt.abandon_after(0.01)
    eventually(attempt.output)
    started = start_record(attempt.folder)
    os.kill(started["supervisor"], signal.SIGKILL)
    os.kill(started["group"], signal.SIGKILL)
    attempt.abandon_after(0.5)
    assert asyncio.run(attempt.run().look()).started_at == started["at"]
    assert attempt.follow(lambda run: run.stop()).kind == "stopped"
    assert not processes(started["session"])
    assert not (attempt.folder / supervisor.PROPERTIES).exists()


def test_a_process_that_took_the_jobs_id_after_a_reboot_is_left_alone(tmp_path):
    attempt = Attempt(tmp_path, "echo ran")
    attempt.folder.mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        record = {"at": 1, "group": stranger.pid, "session": stranger.pid}
        (attempt.folder / supervisor.STARTED).write_text(json.dumps(record))
        run = attempt.run()
        run.stop()
        assert asyncio.run(run.follow()).kind == "unknown"
    assert stranger.returncode == 0


def test_deleting_the_attempts_folder_does_not_run_it_again(tmp_path):
    attempt = Attempt(tmp_path, "echo ran")
    attempt.follow()
    shutil.rmtree(attempt.folder)
    assert attempt.follow().kind == "unknown"
    assert not attempt.output()


@pytest.mark.parametrize("gone", ["work", "spark"])
def test_what_vanished_since_submission_is_named(tmp_path, gone):
    attempt = Attempt(tmp_path, "true")
    shutil.rmtree(tmp_path / gone)
    outcome = attempt.follow()
    assert outcome.kind == "refused"
    assert str(tmp_path / gone) in outcome.message


def test_signals_that_the_server_ignores_or_blocks_reach_the_job(tmp_path):
    names = ("INT", "QUIT", "HUP", "TERM", "PIPE", "USR1")
    attempt = Attempt(tmp_path, "".join(f"sh -c 'ulimit -c 0; kill -{n} $$; echo {n}'\n" for n in names))
    handler = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    try:
        assert attempt.follow().exit_code == 128 + signal.SIGUSR1
    finally:
        signal.signal(signal.SIGQUIT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert not attempt.output()

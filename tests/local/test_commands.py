"""Local jobs through the `portfire` command, with a shell in place of Spark."""

import os
import signal
import time

import pytest

from tests.local.tools import GATED, processes, shell_spark, start_record
from tests.user import eventually

pytestmark = pytest.mark.timeout(120)


@pytest.fixture(autouse=True)
def _no_jvm(user, tmp_path):
    user.env["SPARK_HOME"] = str(shell_spark(tmp_path / "spark"))
    user.write("gated.sh", GATED)


def test_a_job_has_its_own_callers_folder_environment_and_umask(user):
    script = user.write("show.sh", 'pwd -P; umask; echo "${FIRST-unset}"; printf %s "$RAW" | od -An -tx1')
    first = user.run("submit", script, env={"FIRST": "yes"}, umask=0o022)
    assert first.stdout.split() == [str(user.folder), "0022", "yes"]
    other = user.write("other/file", "").parent
    second = user.run("submit", script, cwd=other, env={"RAW": os.fsdecode(b"\xff\n=")}, umask=0o027)
    assert second.stdout.split() == [str(other), "0027", "unset", "ff", "0a", "3d"]


def test_settings_are_private_and_the_environment_is_not_in_the_attempts_folder(user):
    job = user.submit("--conf", "spark.db.password=hunter2", "gated.sh", env={"KEY": "swordfish"})
    start_record(user.home)
    (properties,) = user.home.rglob("spark.properties")
    assert "hunter2" in properties.read_text()
    assert properties.stat().st_mode & 0o777 == 0o600
    assert not any(b"swordfish" in f.read_bytes() for f in properties.parent.iterdir() if f.is_file())
    user.crash_server()
    user.write("go", "")
    eventually(lambda: not properties.exists())
    user.until(job, state="failed", exit_code=7)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_command_reaches_the_job_and_is_not_retried(user, number):
    submit = user.start("submit", "--retries", "2", "gated.sh")
    assert submit.stdout.readline() == "before\n"
    submit.send_signal(number)
    submit.communicate()
    assert submit.returncode in (128 + number, -number)
    (job,) = user.json("jobs")
    assert (job["state"], job["exit_code"], job["attempts"]) == ("killed", 128 + number, 1)


def test_a_retry_that_waits_when_the_server_is_killed_runs_as_its_caller(user):
    user.write("job.sh", 'echo "$WHO" >>runs; exit 1')
    retry = ("--retries", "1", "--conf", "spark.portfire.retryInterval=2s")
    job = user.submit(*retry, "job.sh", env={"WHO": "the caller"})
    eventually((user.folder / "runs").exists)
    user.crash_server()
    user.until(job, state="failed")
    assert (user.folder / "runs").read_text() == "the caller\n" * 2


def test_a_server_killed_while_jobs_start_neither_loses_nor_doubles_any(user):
    user.write("job.sh", 'echo "$1" >>runs; echo "$1"')
    user.run("submit", user.write("first.sh", ""))
    submits = [user.start("submit", "job.sh", number) for number in range(8)]
    # The lock is made just before a supervisor is started.
    while len(list(user.home.glob("jobs/**/lock"))) < 2:
        pass
    user.crash_server()
    assert [submit.communicate()[0] for submit in submits] == [f"{number}\n" for number in range(8)]
    assert sorted((user.folder / "runs").read_text().split()) == [str(number) for number in range(8)]


def test_a_waiting_command_carries_on_when_the_server_is_killed(user):
    submit = user.start("submit", "gated.sh")
    assert submit.stdout.readline() == "before\n"
    user.crash_server()
    user.write("go", "")
    assert submit.stdout.read() == "after\n"
    assert submit.wait() == 7
    assert (user.folder / "runs").read_text() == "run\n"


def test_a_job_that_ends_with_no_server_keeps_its_log_and_exit_code(user):
    job = user.submit("gated.sh")
    session = start_record(user.home)["session"]
    user.crash_server()
    user.write("go", "")
    eventually(lambda: not processes(session))
    user.until(job, state="failed", exit_code=7, attempts=1)
    user.crash_server()
    assert user.run("logs", job).stdout == "before\nafter\n"


def test_an_adopted_job_can_be_killed(user):
    job = user.submit("gated.sh")
    session = start_record(user.home)["session"]
    user.crash_server()
    user.run("kill", job)
    user.until(job, state="killed")
    eventually(lambda: not processes(session), timeout=3)


def test_without_its_supervisor_a_job_runs_on_and_then_has_no_known_outcome(user):
    job = user.submit("gated.sh")
    os.kill(start_record(user.home)["supervisor"], signal.SIGKILL)
    user.crash_server()
    user.until(job, state="running")
    time.sleep(0.5)
    assert user.json("status", job)["state"] == "running"
    user.write("go", "")
    status = user.until(job, state="failed")
    assert [attempt["outcome"] for attempt in status["history"]] == ["unknown"]
    assert user.run("logs", job).stdout == "before\nafter\n"


def test_a_missing_script_is_refused_before_there_is_a_job(user):
    assert "gone.py: No such file" in user.refused("submit", "gone.py")
    assert user.json("jobs") == []


def test_render_masks_secrets_in_the_command_and_the_properties(user):
    options = ("--conf", "spark.db.password=hunter2", "--conf", "spark.api.token=hunter3 ")
    shown = user.run("render", *options, "gated.sh", "--password", "hunter4").stdout
    assert "spark.db.password" in shown
    assert "hunter" not in shown

import json
import os
import pty
import shutil
import signal
import subprocess

import pytest

from tests.local.tools import GATED
from tests.user import eventually

QUICK_RETRIES = ("--conf", "spark.portfire.retryInterval=50ms")


def test_a_job_can_be_listed_inspected_and_read(user):
    user.write("job.py", 'echo "out $*"; echo err >&2')
    done = user.run("submit", "--name", "first", "job.py", "--retries", "a b")
    assert done.stdout == "out --retries a b\n"
    (job,) = user.json("jobs")
    assert (job["name"], job["state"], job["exit_code"]) == ("first", "succeeded", 0)
    assert user.json("status", job["id"].upper())["arguments"] == ["--retries", "a b"]
    assert "succeeded" in user.run("status", job["id"]).stdout
    logs = user.run("logs", job["id"])
    assert (logs.stdout, logs.stderr) == (done.stdout, "err\n")
    assert user.run("jobs").stdout.splitlines()[1].split()[:4] == [job["id"], "first", "succeeded", "local"]
    shutil.rmtree(user.home / "jobs")
    assert "is gone" in user.refused("logs", job["id"])


def test_jobs_lists_the_newest_and_filters_by_state(user):
    user.write("job.py", "exit $1")
    ids = [user.submit("job.py", code) for code in (0, 3, 0)]
    assert [user.run("wait", each, check=False).returncode for each in ids] == [0, 3, 0]
    assert [job["id"] for job in user.json("jobs", "-n2")] == [ids[2], ids[1]]
    assert [job["id"] for job in user.json("jobs", "--state", "Failed,killed")] == [ids[1]]
    assert "did you mean running" in user.refused("jobs", "--state=runing")


def test_logs_follows_a_running_job_to_its_end(user):
    job = user.submit(user.write("job.py", GATED))
    following = user.start("logs", "-f", job)
    assert following.stdout.readline() == user.run("logs", job).stdout == "before\n"
    user.write("go", "")
    assert (following.communicate()[0], following.returncode) == ("after\n", 0)


def test_output_arrives_whole_whatever_its_size_and_bytes(user):
    data = os.urandom(20 << 20)
    (user.folder / "data").write_bytes(data)
    assert user.run("submit", user.write("job.py", "cat data"), text=False).stdout == data


def test_a_reader_that_leaves_does_not_change_the_result(user):
    submit = user.start("submit", user.write("job.py", "seq 500000; exit 4"))
    submit.stdout.close()
    assert ("Traceback" not in submit.stderr.read(), submit.wait()) == (True, 4)


def test_retries_rerun_a_failure_and_each_attempt_keeps_its_log(user):
    user.write("job.py", 'echo >>runs; n=$(wc -l <runs); echo try $n; echo "Error: no $n" >&2; [ $n = 3 ]')
    done = user.run("submit", "--retries=5", *QUICK_RETRIES, "job.py")
    assert done.stdout == "try 1\ntry 2\ntry 3\n"
    job = user.json("status", user.json("jobs")[0]["id"])
    assert [each["outcome"] for each in job["history"]] == ["failed", "failed", "succeeded"]
    assert job["history"][1]["reason"] == "exited with code 1: Error: no 2"
    assert user.run("logs", job["id"]).stdout == "try 3\n"
    assert user.run("logs", "--attempt=1", job["id"]).stdout == "try 1\n"
    assert "has had 3" in user.refused("logs", "--attempt=4", job["id"])


def test_a_failure_is_rerun_only_by_hand(user):
    user.write("job.py", 'echo >>runs; echo "mood $MOOD"; [ "$MOOD" = good ]')
    job = user.submit("job.py")
    assert "failed: exited with code 1" in user.refused("wait", job)
    assert user.run("retry", "--wait", job, env={"MOOD": "good"}).stdout == "mood good\n"
    assert "has succeeded" in user.refused("retry", job)
    assert (user.folder / "runs").read_text() == "\n\n"


def test_a_timeout_ends_a_run(user):
    assert "failed: timed out after 1s" in user.refused(
        "submit", "--timeout=1s", user.write("j.py", "sleep 99")
    )


def test_kill_returns_once_the_job_has_stopped_and_may_be_repeated(user):
    job = user.submit("--retries=3", user.write("job.py", GATED))
    user.until(job, state="running")
    assert "still running" in user.refused("retry", job)
    assert user.json("kill", job)["state"] == user.json("kill", job)["state"] == "killed"
    assert "was killed" in user.refused("wait", job)


def test_a_kill_that_cannot_be_confirmed_fails(user):
    job = user.submit(user.write("job.py", GATED))
    user.until(job, state="running")
    shutil.rmtree(user.home / "jobs")
    assert "outcome unknown" in user.refused("kill", job)
    user.write("go", "")


def test_interrupting_wait_leaves_the_job_running(user):
    job = user.submit(user.write("job.py", GATED))
    following = user.start("logs", "-f", job)
    following.stdout.readline()
    following.send_signal(signal.SIGINT)
    assert (following.communicate()[1].strip(), following.returncode) == ("", -signal.SIGINT)
    assert user.json("status", job)["state"] == "running"


@pytest.mark.parametrize("command", ["status", "logs", "wait", "kill", "retry"])
@pytest.mark.parametrize("job", ["aaaaaaaaaaaa", "../server?"])
def test_an_unknown_job_is_named(user, command, job):
    assert f"there is no job '{job}'" in user.refused(command, job)


def test_secrets_and_control_characters_are_not_shown(user):
    user.write("job.py", 'echo "Error: cannot log in with $2 or $DB_PASSWORD" >&2; exit 1')
    line = [
        "--name",
        "a\x1b[2Jb\nc",
        "--conf",
        "spark.db.password=hunter22",
        "job.py",
        "--token",
        "swordfish",
    ]
    job = user.submit("-v", *line, env={"DB_PASSWORD": "from-the-environment"})
    shown = user.refused("wait", job) + user.run("render", "-v", *line).stderr
    shown += "".join(user.run(*command).stdout for command in (["jobs"], ["status", job]))
    assert "\x1b" not in shown
    shown += (
        json.dumps([user.json("jobs"), user.json("status", job)]) + (user.home / "server.log").read_text()
    )
    assert "cannot log in with" in shown
    assert not [each for each in ("hunter22", "swordfish", "from-the-environment") if each in shown]


def test_progress_is_drawn_on_a_terminal_alone(user):
    screen, terminal = pty.openpty()
    submit = user.start("submit", user.write("job.py", GATED), stderr=terminal, env={"TERM": "xterm"})
    seen = bytearray()
    eventually(lambda: seen.extend(os.read(screen, 4096)) or b" running 1s" in seen)
    user.write("go", "")
    assert submit.communicate()[0] == "before\nafter\n"
    os.close(screen), os.close(terminal)
    assert "\x1b" not in user.run("submit", "job.py", check=False, stderr=subprocess.PIPE).stderr


def test_closed_streams_do_not_change_the_result(user):
    user.prefix = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    job = user.write("job.py", "echo out; echo err >&2; exit 4")
    assert user.run("submit", job, check=False).returncode == 4
    user.prefix = []


def test_output_that_cannot_be_written_fails_a_report_but_not_a_job(user):
    job = user.write("job.py", "echo out; exit 4")
    with job.open() as read_only:
        done = user.run("submit", job, stdout=read_only, check=False)
        assert (done.returncode, done.stderr.count("cannot be written")) == (4, 1)
        assert "cannot be written" in user.refused("jobs", stdout=read_only)
        assert user.run("submit", job, stderr=read_only, check=False).returncode == 4


def test_a_non_blocking_pipe_gets_all_the_output(user):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    submit = user.start("submit", user.write("job.py", "head -c 3000000 /dev/zero"), stdout=writing)
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert len(pipe.read()) == 3_000_000
    submit.communicate()
    assert submit.returncode == 0

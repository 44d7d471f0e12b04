"""Runs through the commands. Jar steps on a spark-submit that runs shell scripts need no JVM."""

import json
import os
import pty
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.local.tools import GATED, shell_spark
from tests.user import eventually


@pytest.fixture
def user(user, tmp_path):
    user.env["SPARK_HOME"] = str(shell_spark(tmp_path / "spark"))
    return user


def flow(user, **steps):
    """Each step is its shell text, or that and its other fields."""
    described = {}
    for name, step in steps.items():
        text, fields = (step, {}) if isinstance(step, str) else step
        user.write(f"{name}.jar", f"echo {name} >>ran; {text}")
        described[name] = {"jar": f"{name}.jar", "class": "Main", **fields}
    return user.write("flow.yaml", json.dumps({"name": "flow", "steps": described}))


def ran(user):
    path = user.folder / "ran"
    return path.read_text().split() if path.exists() else []


def states(user, run_id):
    return {step["name"]: step["state"] for step in user.json("status", run_id)["steps"]}


def start(user, *args, **options):
    return user.run("workflow", "run", "flow.yaml", "--no-wait", *args, **options).stdout.strip()


def test_independent_steps_run_at_once_and_each_has_its_own_log(user):
    meet = 'touch {0}.here; until [ -e {1}.here ]; do sleep 0.02; done; printf \'{0} says "%s"\' "$1"'
    flow(
        user,
        a=(meet.format("a", "b"), {"args": ["x y"]}),
        b=meet.format("b", "a"),
        c=('test -d "$1" && echo "$1"', {"after": ["a", "b"], "args": ["${scratch}"]}),
    )
    done = user.run("workflow", "run", "flow.yaml")
    (run,) = json.loads(user.run("workflow", "runs", "--json").stdout)
    scratch = user.json("status", run["id"])["scratch"]
    assert sorted(done.stdout.splitlines()) == ['a | a says "x y"', 'b | b says ""', f"c | {scratch}"]
    assert (run["state"], run["counts"], ran(user)[-1]) == ("succeeded", {"succeeded": 3}, "c")
    assert user.run("logs", run["id"], "--step", "a").stdout == 'a says "x y"\n'
    assert "did you mean a?" in user.refused("logs", run["id"], "--step", "A")
    assert "has succeeded" in user.refused("retry", run["id"])
    assert "there is no run 'run-x'" in user.refused("status", "run-x")
    eventually(lambda: not os.path.exists(scratch))


def test_a_retry_takes_the_mended_step_and_repeats_nothing_else(user):
    flow(
        user,
        a=('echo kept >"$1/note"', {"args": ["${scratch}"]}),
        b=("exit 3", {"after": ["a"], "args": ["${scratch}"], "retries": 1, "retryInterval": "0.1s"}),
        c=("true", {"after": ["b"]}),
        d=("true", {"after": ["a"]}),
    )
    failed = user.run("workflow", "run", "flow.yaml", "--json", check=False)
    run = json.loads(failed.stdout)
    assert (failed.returncode, run["reason"]) == (1, "b: exited with code 3")
    assert states(user, run["id"]) == {"a": "succeeded", "b": "failed", "c": "skipped", "d": "succeeded"}
    assert "no step 'e'" in user.refused("retry", run["id"], "--from", "e")

    user.write("b.jar", 'echo b >>ran; cat "$1/note"')
    assert user.run("retry", run["id"], "--wait", "--from", "d", cwd="/").stdout == "b | kept\n"
    assert sorted(ran(user)) == list("abbbcdd")
    assert [step["tries"] for step in user.json("status", run["id"])["steps"] if step["name"] == "b"] == [3]


def test_a_run_carries_on_across_a_crash_of_the_server(user):
    flow(user, a=GATED.replace("exit 7", "true"), b=("true", {"after": ["a"]}))
    run_id = start(user)
    eventually(lambda: ran(user))
    user.crash_server()
    user.write("go", "")
    assert user.run("logs", "-f", run_id).stdout == "a | before\na | after\n"
    assert (user.json("status", run_id)["state"], ran(user)) == ("succeeded", ["a", "b"])


def test_no_step_is_lost_or_doubled_however_often_the_server_is_killed(user):
    names = [f"s{number}" for number in range(8)]
    flow(user, **{name: ("sleep 0.05", {"after": names[:n][-1:]}) for n, name in enumerate(names)})
    run_id = start(user)
    for count in (1, 3, 4, 6):
        eventually(lambda count=count: len(ran(user)) >= count)
        user.crash_server()
        user.run("jobs")
    user.run("wait", run_id)
    assert ran(user) == names


def test_ctrl_c_kills_a_local_run_and_its_environment_is_erased(user):
    flow(user, a=GATED, b=("true", {"after": ["a"]}))
    waiting = user.start("workflow", "run", "flow.yaml")
    assert waiting.stdout.readline() == "a | before\n"
    (run,) = json.loads(user.run("workflow", "runs", "flow", "--state", "running", "--json").stdout)
    assert "kill it before you retry it" in user.refused("retry", run["id"])
    waiting.send_signal(signal.SIGINT)
    assert "was killed" in waiting.communicate()[1]
    assert states(user, run["id"]) == {"a": "killed", "b": "skipped"}
    with closing(sqlite3.connect(user.home / "portfire.db")) as store:
        assert store.execute("SELECT access FROM runs").fetchall() == [(None,)]


def test_a_run_waits_in_its_queue_and_says_why(user):
    user.env["PORTFIRE_CONFIG"] = str(user.write("settings.yaml", "queues: {name: root, max: {jobs: 1}}"))
    holder = user.submit(user.write("hold.py", GATED))
    flow(user, a="true")
    run_id = start(user)
    assert holder in user.run("why", run_id).stdout
    assert (user.json("kill", run_id)["state"], ran(user)) == ("killed", [])


def test_a_terminal_shows_the_steps_that_are_still_to_come(user):
    flow(user, first=GATED.replace("exit 7", "true"), second=("true", {"after": ["first"]}))
    screen, terminal = pty.openpty()
    waiting = user.start("workflow", "run", "flow.yaml", stderr=terminal, env={"TERM": "xterm"})
    shown = b""
    while b"first   running" not in shown or b"0 of 2 steps done" not in shown:
        shown += os.read(screen, 4096)
    assert b"second  waiting" in shown
    user.write("go", "")
    while b"succeeded in" not in shown:
        shown += os.read(screen, 4096)
    assert waiting.wait() == 0


def with_runner(user, text, **fields):
    """Script steps whose runner is this shell text, in which `report STEP EVENT [MESSAGE]` is a command."""
    report = """printf '@ | {"step":"%s","event":"%s","message":"%s","number":1,"at":1}\\n' "$@\""""
    user.write("../spark/bin/spark-submit", f"#!/bin/sh\nreport() {{ {report}; }}\n{text}")
    user.write("a.py", "")
    user.write("flow.yaml", json.dumps({"name": "flow", "steps": {"a": {"script": "a.py"}}, **fields}))


def test_a_secret_parameter_is_shown_nowhere(user):
    user.write("f.py", "def f(spark, tokens, db): ...")
    with_runner(
        user,
        'report a started; report a failed "no entry for hunter22"; exit 1',
        params={"password": None, "pwd": "zq9", "db": {"secret": "hunter33"}, "tokens": ["hunter44"]},
        steps={
            "a": {"script": "a.py", "args": ["${password}", "${pwd}", "-x${db.secret}", "plain"]},
            "b": {"script": "a.py", "forEach": "${tokens}"},
            "c": {"script": "a.py", "forEach": [{"id": 1, "token": "hunter55"}], "args": ["${item.token}"]},
            "f": {"function": "f.py:f"},
        },
        defaults={"conf": {"spark.mine": "${password}"}},
    )
    given = ("flow.yaml", "-p", "password=hunter22", "-p", 'tokens=é"hunter66', "--json")
    run = json.loads(user.run("workflow", "run", *given, check=False).stdout)
    shown = str([run, user.run("workflow", "plan", *given).stdout, user.json("status", run["jobs"][0])])
    assert "a: no entry for ********" in shown and "'plain'" in shown
    assert "hunter" not in shown and "zq9" not in shown


def test_a_secret_variable_is_masked_in_a_failure_that_no_server_saw(user):
    with_runner(
        user, f'report a started; {GATED.replace("exit 7", "")} report a failed "$MY_TOKEN"; touch over'
    )
    run_id = start(user, env={"MY_TOKEN": "hunter22"})
    eventually((user.folder / "runs").exists)
    user.crash_server()
    user.write("go", "")
    eventually((user.folder / "over").exists)
    assert "failed: a: ********" in user.refused("wait", run_id)


def test_a_plan_knows_the_times_of_steps_whatever_has_become_of_the_server(user):
    def plan():
        return user.run("workflow", "plan", "flow.yaml").stdout

    flow(user, a="true")
    user.run("workflow", "run", "flow.yaml")
    os.kill(server := user.server_pid(), signal.SIGSTOP)
    try:
        assert "(took " in plan()
    finally:
        os.kill(server, signal.SIGCONT)
    user.run("stop")
    assert "(took " in plan() and user.server_pid() == server
    user.env["PORTFIRE_HOME"] = str(user.write("spoilt/portfire.db", "no database").parent)
    assert "1 step" in plan()
    user.env["PORTFIRE_HOME"] = str(user.home)


def test_a_retry_that_would_lose_track_of_what_is_done_is_refused(user):
    path = flow(user, a="false")
    run = json.loads(user.run("workflow", "run", "flow.yaml", "--json", check=False).stdout)
    assert f"use `portfire retry {run['id']}`" in user.refused("retry", run["jobs"][0])
    path.write_text(json.dumps(json.loads(path.read_text()) | {"scratch": "a.jar"}))
    assert "scratch has changed" in user.refused("retry", run["id"])
    assert "flow.yaml: scratch: " in user.refused("workflow", "run", "flow.yaml")
    assert ran(user) == ["a"]


def test_a_file_whose_name_is_a_pattern_is_linked_and_no_result_is_lost_beside_the_link(user):
    user.write("a[1].csv", "rows")
    flow(user, a=("true", {"args": ["${file}.parquet"]}))
    assert "would misread" in user.refused("workflow", "run", "flow.yaml", "--file", "a[1].csv")
    flow(user, a=('cp "$1" "$1.out"', {"args": ["${file}"]}))
    user.run("workflow", "run", "flow.yaml", "--file", "a[1].csv")
    eventually(lambda: "is kept" in (user.home / "server.log").read_text())
    assert [path.read_text() for path in user.home.glob("runs/*/file/a%5B1%5D.csv.out")] == ["rows"]


def test_only_the_ended_runs_that_are_named_are_cleaned_and_cannot_be_retried(user):
    def clean(*args):
        return {
            run["id"]: run["bytes"]
            for run in json.loads(user.run("workflow", "clean", *args, "--json").stdout)
        }

    user.write("mine/kept", "")
    flow(user, a=('echo 1234 >"$1/data"; ln -s "$PWD/mine" "$1/link"; false', {"args": ["${scratch}"]}))
    first, second = start(user), start(user)
    for each in (first, second):
        user.refused("wait", each)
    flow(user, a=GATED)
    live = start(user)
    assert "name a run" in user.refused("workflow", "clean")
    assert "must be a duration" in user.refused("workflow", "clean", "--older-than", "old")
    assert clean("--older-than", "1h") == clean("other") == {}
    assert clean("--dry-run") == {first: 5, second: 5}
    assert clean(first) == {first: 5}
    assert "has been cleaned" in user.refused("retry", first)
    user.run("retry", second)
    assert clean("flow") == {}
    assert {path.name for path in user.home.glob("runs/*")} == {second, live}
    assert (user.folder / "mine/kept").exists()


def test_a_log_that_cannot_be_read_for_a_while_fails_no_step(user):
    with_runner(user, f"report a started; {GATED.replace('exit 7', '')} report a succeeded")
    run_id = start(user)
    eventually((user.folder / "runs").exists)
    user.crash_server()
    (log,) = user.home.glob("jobs/*/*/1/stdout")
    aside = log.replace(log.with_name("aside"))
    (log / "in the way").mkdir(parents=True)
    user.write("go", "")
    assert "could not follow it" in eventually(lambda: user.json("status", run_id)["reason"])
    user.crash_server()
    log.replace(log.with_name("gone"))
    aside.replace(log)
    user.run("wait", run_id)

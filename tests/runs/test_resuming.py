"""Fused steps on real Spark, with their driver and their server killed."""

import json
import os
import signal
import subprocess

import pytest

from tests.user import eventually

pytestmark = pytest.mark.spark

STEP = """
import os, sys, time
from pyspark.sql import SparkSession

name = sys.argv[1]
spark = SparkSession.builder.getOrCreate()
with open("ran", "a") as ran:
    print(name, file=ran)
print(name, spark.sparkContext.applicationId)
if name == "held":
    os.symlink(str(os.getpid()), f"pid.{time.time_ns()}")
    while not os.path.exists("go"):
        time.sleep(0.05)
"""

FUNCTIONS = """
import os
from pyspark.sql import functions as F
from portfire import Workflow

workflow = Workflow("functions")


def note(name):
    with open("ran", "a") as ran:
        print(name, file=ran)


@workflow.step(checkpoint=True)
def draw(spark):
    note("draw")
    return spark.range(100).withColumn("r", F.rand())


@workflow.step(inputs=["draw"])
def double(spark, drawn):
    note("double")
    return drawn.withColumn("r", F.col("r") * 2)


@workflow.step(inputs=["double"])
def total(spark, doubled):
    note("total")
    print(round(doubled.agg(F.sum("r")).first()[0], 6))
    assert os.path.exists("go"), "not yet"
"""


def start_chain(user, **held):
    user.write("step.py", STEP)
    steps = {"first": {}, "held": {"after": ["first"], **held}, "last": {"after": ["held"]}}
    steps = {name: {"script": "step.py", "args": [name], **step} for name, step in steps.items()}
    user.write("flow.yaml", json.dumps({"name": "chain", "steps": steps}))
    run_id = user.run("workflow", "run", "flow.yaml", "--no-wait").stdout.strip()
    eventually(lambda: list(user.folder.glob("pid.*")), timeout=120)
    return run_id


def kill_driver(user):
    pid = os.readlink(max(user.folder.glob("pid.*")))
    while "java" not in ps(pid, "comm"):
        pid = ps(pid, "ppid")
    os.kill(int(pid), signal.SIGKILL)


def ps(pid, field):
    return subprocess.check_output(["ps", "-o", f"{field}=", "-p", pid], text=True).strip()


def ran(user):
    return (user.folder / "ran").read_text().split()


def test_a_step_cut_off_with_its_driver_and_server_runs_again_only_when_asked(user):
    run_id = start_chain(user)
    user.crash_server()
    kill_driver(user)
    run = user.until(run_id, state="failed")
    assert [step["state"] for step in run["steps"]] == ["succeeded", "failed", "skipped"]
    assert run["reason"].startswith("held: cut off when job")
    user.write("go", "")
    user.run("retry", run_id, "--wait")
    assert ran(user) == ["first", "held", "held", "last"]
    applications = dict(line.split()[-2:] for line in user.run("logs", run_id).stdout.splitlines())
    assert applications["first"] != applications["held"] == applications["last"]


@pytest.mark.slow
def test_a_step_with_retries_goes_on_in_a_new_driver(user):
    run_id = start_chain(user, retries=1, retryInterval="0.1s")
    kill_driver(user)
    eventually(lambda: len(ran(user)) == 3, timeout=120)
    user.write("go", "")
    user.run("wait", run_id)
    assert ran(user) == ["first", "held", "held", "last"]


@pytest.mark.slow
def test_the_ledger_tells_what_a_lost_log_does_not(user):
    run_id = start_chain(user)
    (job_id,) = user.json("status", run_id)["jobs"]
    user.crash_server()
    user.write("go", "")
    folder = next(user.home.glob(f"jobs/*/{job_id}/1"))
    eventually((folder / "ended").exists)
    (folder / "stdout").write_text("")
    user.until(run_id, state="failed")
    user.run("retry", run_id, "--wait")
    assert ran(user) == ["first", "held", "last"]


@pytest.mark.slow
def test_a_retry_computes_again_only_the_results_that_were_not_saved(user):
    user.write("flow.py", FUNCTIONS)
    failed = user.run("workflow", "run", "flow.py", check=False)
    (run,) = json.loads(user.run("workflow", "runs", "--json").stdout)
    assert "not yet" in run["reason"]
    user.write("go", "")
    assert user.run("retry", run["id"], "--wait").stdout.splitlines() == failed.stdout.splitlines()[:1]
    assert ran(user) == ["draw", "double", "total", "double", "total"]

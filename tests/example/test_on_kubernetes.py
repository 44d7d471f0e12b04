"""Fused steps in real containers, with executors. A hostPath volume is their shared storage."""

import pytest

from tests.example.ingestion import outputs
from tests.kubernetes.jobs import K8S
from tests.user import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.spark, pytest.mark.slow, pytest.mark.timeout(1800)]

SMALL_WORKFLOW = """
name: small
scratch: {data}/scratch
steps:
  first: {{script: append.py, args: [{data}, first]}}
  stalls: {{script: append.py, args: [{data}, stalls, go], after: [first]}}
  last: {{script: append.py, args: [{data}, last], after: [stalls]}}
"""
APPEND = """
import os, sys, time
from pyspark.sql import SparkSession

data, name, *awaited = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.range(1).selectExpr(f"'{name}'").coalesce(1).write.mode("append").text(f"{data}/appended")
print("appended", flush=True)
while not all(os.path.exists(f"{data}/{each}") for each in awaited):
    time.sleep(0.1)
"""
FUNCTIONS = """
import socket
from pyspark.sql import functions as F
from portfire import Workflow
import buckets

workflow = Workflow("functions", params={"count": 100})

@workflow.step
def numbers(spark, count):
    bucket, host = F.udf(buckets.of, "int", useArrow=False), F.udf(where, useArrow=False)
    return spark.range(count).select("id", bucket("id").alias("bucket"), host("id").alias("host"))

def where(_):
    return socket.gethostname()

@workflow.step
def sums(spark, numbers):
    print([total for _, total in sorted(numbers.groupBy("bucket").sum("id").collect())])

@workflow.step
def hosts(spark, numbers):
    print("on executors", all("-exec-" in row.host for row in numbers.collect()))
"""


@pytest.fixture
def data(user):
    (folder := user.folder / "data").mkdir(exist_ok=True)
    return folder


@pytest.fixture
def options(real, data):
    """`data` has the same path in every pod."""
    volume = {
        f"{K8S}.{role}.volumes.hostPath.data.{key}.path": data
        for role in ("driver", "executor")
        for key in ("mount", "options")
    }
    return real.options(volume)


@pytest.mark.parametrize("workflow", ["workflow.yaml", "workflow.py"])
def test_the_example_in_one_pod_gives_what_spark_submit_gives(
    submitted, real, user, orders, data, options, workflow
):
    places = [f"--param={name}={data / name}" for name in ("reference", "warehouse", "scratch_root")]
    user.run("workflow", "run", workflow, "--file", orders, *places, *options)
    assert outputs(user, data / "warehouse" / orders.name) == [submitted]
    assert real.space.drivers_ever_created() == 1
    assert real.space.history("/api/v1", "pods", "spark-role=executor")


def test_a_retry_after_the_drivers_pod_is_killed_repeats_only_what_was_not_finished(
    real, user, data, options
):
    def appended():
        return sorted(word for part in data.glob("appended/part-*") for word in part.read_text().split())

    user.write("append.py", APPEND)
    user.write("small.yaml", SMALL_WORKFLOW.format(data=data))
    run = user.run("workflow", "run", "small.yaml", "--no-wait", *options).stdout.strip()
    eventually(lambda: "appended" in user.run("logs", run, "--step=stalls").stdout, timeout=400)
    real.space.delete(real.space.driver())

    assert user.run("wait", run, check=False).returncode == 1
    states = [step["state"] for step in user.json("status", run)["steps"]]
    assert states == ["succeeded", "failed", "skipped"]
    assert appended() == ["first", "stalls"]

    (data / "go").touch()
    user.run("retry", run, "--wait")
    assert appended() == ["first", "last", "stalls", "stalls"]
    assert real.space.drivers_ever_created() == 2


def test_function_steps_with_udfs(real, user, options):
    user.write("buckets.py", "def of(number):\n    return number % 3\n")
    user.write("flow.py", FUNCTIONS)
    printed = user.run("workflow", "run", "flow.py", *options).stdout.splitlines()
    assert f"sums | {[sum(range(start, 100, 3)) for start in range(3)]}" in printed
    assert "hosts | on executors True" in printed
    assert real.space.drivers_ever_created() == 1

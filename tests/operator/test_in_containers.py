"""A SparkApplication with real Spark and real executors."""

import pytest

from tests.user import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.spark, pytest.mark.slow]

SCRIPT = """
import os, time
from pyspark import SparkContext

with SparkContext() as spark:
    print("executors have", set(spark.parallelize(range(4), 4).map(lambda _: os.environ["TEAM"]).collect()))
    while not os.path.exists("/tmp/seen"):
        time.sleep(0.2)
"""


def test_executors_get_their_template_and_the_log_is_kept(operated_for_real):
    operated = operated_for_real
    operated.operate("--keep-pods=0")
    operated.create("ConfigMap", "code", data={"job.py": SCRIPT})
    toleration = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}
    team = {"name": "TEAM", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['team']"}}}
    app = operated.apply(
        metadata={"labels": {"team": "etl"}},
        mainApplicationFile="local:///code/job.py",
        volumes=[{"name": "code", "configMap": {"name": "code"}}],
        driver={"volumeMounts": [{"name": "code", "mountPath": "/code"}]},
        executor={"instances": 2, "tolerations": [toleration], "env": [team]},
    )

    def both_run(status):
        return list(status.get("executorState", {}).values()) == ["RUNNING"] * 2

    status = operated.until("RUNNING", timeout=300, where=both_run)
    # As Kubeflow's operator would look for them, were it to take the application back.
    ours = f"sparkoperator.k8s.io/app-name=app,sparkoperator.k8s.io/submission-id={status['submissionID']}"
    executors = operated.get("pods", f"{ours},spark-role=executor")
    assert {pod["metadata"]["name"] for pod in executors} == status["executorState"].keys()
    for pod in executors:
        assert toleration in pod["spec"]["tolerations"]
        owners = {each["uid"]: each["controller"] for each in pod["metadata"]["ownerReferences"]}
        assert owners == {operated.pod()["metadata"]["uid"]: True, app["metadata"]["uid"]: False}

    operated.kubectl("exec", "app-driver", "--", "touch", "/tmp/seen")
    ended = operated.until("COMPLETED", timeout=200)
    assert ended["executorState"] == dict.fromkeys(status["executorState"], "COMPLETED")
    eventually(lambda: operated.get("pods") + operated.supports() == [])
    (job,) = operated.user.json("jobs")
    assert "executors have {'etl'}\n" in operated.user.run("logs", job["id"]).stdout

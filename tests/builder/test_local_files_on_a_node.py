import json
import zipfile

import pytest

from tests.builder.jobs import TARGET, K, job
from tests.testbed.images import SPARK_IMAGE
from tests.user import eventually

PROGRAM = """
from pyspark import SparkContext

def found(_):
    import plain, zipped
    return [plain.NAME, zipped.NAME, open("renamed.txt").read(), open("env/inner.txt").read()]

context = SparkContext()
print("driver:", *found(0))
print("executor:", *context.parallelize([0], 1).flatMap(found).collect())
loader = context._jvm.Thread.currentThread().getContextClassLoader()
print("class path:", loader.getResource("in-jar.txt") is not None)
"""


@pytest.mark.spark
@pytest.mark.cluster
def test_attached_files_reach_the_driver_and_the_executors(node_cluster, tmp_path):
    (tmp_path / "my job.py").write_text(PROGRAM)
    (tmp_path / "plain.py").write_text("NAME = 'plain'")
    (tmp_path / "table.txt").write_text("file")
    for archive, name, text in [
        ("lib.zip", "zipped.py", "NAME = 'zipped'"),
        ("env.zip", "inner.txt", "archive"),
        ("lib.jar", "in-jar.txt", ""),
    ]:
        with zipfile.ZipFile(tmp_path / archive, "w") as packed:
            packed.writestr(name, text)
    conf = {
        "spark.submit.pyFiles": "plain.py,lib.zip",
        "spark.files": "table.txt#renamed.txt",
        "spark.archives": "env.zip#env",
        "spark.jars": "lib.jar",
        "spark.executor.instances": "1",
        f"{K}.container.image": SPARK_IMAGE,
        f"{K}.authenticate.driver.serviceAccountName": "spark",
        f"{K}.driver.pod.name": "attached",
        **{f"{K}.{role}.request.cores": "100m" for role in ("driver", "executor")},
        **{f"spark.{role}.memory": "512m" for role in ("driver", "executor")},
    }
    objects = json.dumps(TARGET.render(job(tmp_path, conf, "my job.py"), "attached-1"))
    node_cluster.kubectl("create", "-f-", input=objects)
    try:
        phase = ("get", "pod/attached", "-o=jsonpath={.status.phase}")
        eventually(lambda: node_cluster.kubectl(*phase).stdout in ("Succeeded", "Failed"), timeout=240)
        log = node_cluster.kubectl("logs", "attached").stdout
    finally:
        node_cluster.kubectl("delete", "--wait=false", "--ignore-not-found", "-f-", input=objects)
    for line in (
        "driver: plain zipped file archive",
        "executor: plain zipped file archive",
        "class path: True",
    ):
        assert line in log.splitlines(), log

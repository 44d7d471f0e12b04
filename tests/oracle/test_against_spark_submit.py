"""Real spark-submit and `portfire submit` send the same command line to a real API server."""

import re
import secrets
import shlex
import subprocess
from pathlib import Path

import pyspark
import pytest

from tests.oracle.cases import CASES, COMMON, FILES, REFUSED
from tests.oracle.stored import call, comparable, stored
from tests.testbed import spark_home
from tests.user import User, eventually

pytestmark = [pytest.mark.spark, pytest.mark.cluster]

RELEASES = [
    pyspark.__version__,
    *(pytest.param(each, marks=pytest.mark.slow) for each in ("3.5.10", "4.0.5", "4.1.4", "4.2.1")),
]


class Bench:
    """One user, with one release of Spark and a folder of `FILES`."""

    def __init__(self, user, cluster, version):
        self.user, self.cluster = user.on(cluster), cluster
        self.release = tuple(map(int, version.split(".")[:2]))
        self.home = Path(pyspark.__file__).parent if version == pyspark.__version__ else spark_home(version)
        user.env |= {"SPARK_HOME": str(self.home), "LC_ALL": "C.UTF-8"}
        for name, content in FILES.items():
            user.write(name, "").write_bytes(content if isinstance(content, bytes) else content.encode())

    def prepare(self, case):
        """A new namespace, with the arguments and the environment that submit the case to it."""
        if not case.since <= self.release < case.before:
            pytest.skip("not for this release of Spark")
        namespace = f"oracle-{secrets.token_hex(4)}"
        call(self.cluster, "api/v1/namespaces", {"metadata": {"name": namespace}})
        line = f"--master k8s://{self.cluster.server.removeprefix('https://')} --deploy-mode cluster"
        line += f" --conf K.namespace={namespace} {COMMON} {case.line}"
        folder = str(self.user.folder)
        arguments = [re.sub(r"^K\.", "spark.kubernetes.", word) for word in shlex.split(line)]
        env = {name: value.replace("@", folder) for name, value in case.env.items()}
        return namespace, [word.replace("@", folder) for word in arguments], env

    def spark_submit(self, arguments, env):
        return subprocess.run(
            [self.home / "bin/spark-submit", *arguments],
            # A JVM this short-lived gains nothing from the optimising compiler.
            env=self.user.env | env | {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
            cwd=self.user.folder,
            capture_output=True,
            text=True,
        )

    def by_spark(self, case):
        namespace, arguments, env = self.prepare(case)
        done = self.spark_submit(arguments, env)
        assert done.returncode == 0, done.stderr
        return comparable(stored(self.cluster, namespace), namespace)

    def by_portfire(self, case):
        namespace, arguments, env = self.prepare(case)
        job = self.user.run("submit", *arguments, env=env).stdout.strip()
        eventually(lambda: call(self.cluster, f"api/v1/namespaces/{namespace}/pods")["items"], timeout=20)
        return without_deliberate_differences(comparable(stored(self.cluster, namespace), namespace), job)


def without_deliberate_differences(objects, job):
    """Takes out what docs/spark-submit.md says that Portfire adds to every job. Each must be there."""
    for each in objects.values():
        labels, annotations = each["metadata"]["labels"], each["metadata"]["annotations"]
        assert labels.pop("portfire.io/job") == job
        assert labels.pop("portfire.io/attempt").startswith(job)
        if each["kind"] == "Pod":
            assert annotations.pop("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"
            assert annotations.pop("karpenter.sh/do-not-disrupt") == "true"
        if properties := each.get("data", {}).get("spark.properties"):
            assert properties.pop("spark.kubernetes.executor.label.portfire.io/job") == job
    return objects


@pytest.fixture(scope="module", params=RELEASES)
def bench(request, api_cluster, tmp_path_factory):
    with User(tmp_path_factory.mktemp("oracle")) as user:
        yield Bench(user, api_cluster, request.param)


@pytest.mark.parametrize("name", CASES)
def test_the_stored_objects_are_equal(bench, name):
    assert bench.by_portfire(CASES[name]) == bench.by_spark(CASES[name])


@pytest.mark.parametrize("name", REFUSED)
def test_both_refuse(bench, name):
    namespace, arguments, env = bench.prepare(REFUSED[name])
    assert bench.spark_submit(arguments, env).returncode != 0
    bench.user.refused("submit", *arguments, env=env)
    assert stored(bench.cluster, namespace) == []

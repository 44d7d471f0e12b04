import os
import subprocess
import sys
import time

import pytest
import yaml

from portfire.operator.connect.settings import NAME_LABEL
from tests.operator.operated import QUICK_JVM, SHARED
from tests.testbed.images import SPARK_IMAGE, SPARK_VERSION
from tests.testbed.install import SCRIPTS, cached
from tests.testbed.processes import run
from tests.user import eventually

pytestmark = pytest.mark.cluster
KIND, API_VERSION = "SparkConnect", "sparkoperator.k8s.io/v1alpha1"
CONTAINERS = {"containers": [{"name": "spark-kubernetes-driver", "image": "i"}]}


def create(operated, name, **fields):
    spec = {"sparkVersion": SPARK_VERSION, "image": SPARK_IMAGE, **fields}
    return operated.create(KIND, name, None, API_VERSION, spec=spec)


def until(operated, name, state, saying="", where=lambda status: True, timeout=30):
    def reached():
        status = operated.read(name, KIND).get("status", {})
        fits = status.get("state") == state and saying in status["conditions"][0]["message"]
        return fits and where(status) and status

    try:
        return eventually(reached, timeout)
    except AssertionError:
        raise AssertionError(f"not {state}, but {operated.read(name, KIND).get('status')}") from None


def pod_of(operated, name, after=None):
    def found():
        pod = operated.read(f"{name}-server", "pod")
        return pod and uid(pod) != (after and uid(after)) and pod

    return eventually(found, 30)


def uid(item):
    return item["metadata"]["uid"]


def make_ready(operated, pod):
    ready = [{"type": "Ready", "status": "True"}]
    operated.set_state(pod, "Running", {"running": {}}, podIP="10.0.0.7", conditions=ready)


def test_a_server_from_a_bad_image_to_ready_edited_and_evicted(operated):
    create(operated, "c", image="missing")
    operated.operate()
    first = pod_of(operated, "c")
    operated.set_state(first, "Pending", {"waiting": {"reason": "ErrImagePull"}})
    until(operated, "c", "NotReady", "ErrImagePull")

    operated.edit("c", KIND, image=SPARK_IMAGE, executor={"template": {"metadata": {"labels": {"a": "new"}}}})
    pod = pod_of(operated, "c", after=first)
    assert pod["spec"]["containers"][0]["image"] == SPARK_IMAGE
    assert "a: new" in operated.read("c-conf", "configmap")["data"]["executor-pod-template.yaml"]
    make_ready(operated, pod)
    labels = {"labels": {NAME_LABEL: "c", "spark-role": "executor"}}
    executor = operated.create("Pod", "c-exec-1", labels, spec=CONTAINERS)
    status = until(operated, "c", "Ready", where=lambda s: s.get("executors") == {"pending": 1})
    assert status["server"] == {"podName": "c-server", "podIp": "10.0.0.7", "serviceName": "c-server"}
    (condition,) = status["conditions"]
    assert (condition["type"], condition["status"]) == ("ServerPodReady", "True")

    operated.delete(executor, force=True)
    operated.kubectl("delete", "service/c-server", "configmap/c-conf", "--wait=false")
    eventually(lambda: len(operated.get("services,configmaps", NAME_LABEL)) == 2)
    operated.edit("c", KIND, server={"memory": "2g", "service": {"metadata": {"name": "renamed"}}})
    later = until(operated, "c", "Ready", "the spec has changed", lambda s: "executors" not in s)
    assert (later["server"]["serviceName"], later["startTime"]) == ("renamed", status["startTime"])
    assert [each["metadata"]["name"] for each in operated.get("services", NAME_LABEL)] == ["renamed"]
    assert uid(pod_of(operated, "c")) == uid(pod)

    operated.set_status(pod, phase="Failed", reason="Evicted")
    assert "spark.driver.memory=2g" in pod_of(operated, "c", after=pod)["spec"]["containers"][0]["args"]


def test_kubeflows_servers_are_adopted_and_bad_objects_fail_alone(operated):
    owner = {"apiVersion": API_VERSION, "kind": KIND, "name": "old", "uid": uid(create(operated, "old"))}
    metadata = {"labels": {NAME_LABEL: "old"}, "ownerReferences": [owner]}
    pod = operated.create("Pod", "old-server", metadata, spec=CONTAINERS)
    make_ready(operated, pod)
    ports = {"ports": [{"port": 15002}], "selector": {"spark-version": "3"}}
    service = operated.create("Service", "old-server", metadata, spec=ports)
    foreign = operated.create("ConfigMap", "taken-conf", data={"a": "b"})
    create(operated, "taken")
    create(operated, "bad", executor={"memory": "lots"})
    create(operated, "refused", server={"template": {"spec": {"dnsPolicy": "Sometimes"}}})
    create(operated, "waiting", server={"template": {"spec": {"priorityClassName": "absent"}}})
    create(operated, "once", server={"template": {"spec": {"restartPolicy": "Never"}}})
    operated.operate()

    until(operated, "old", "Ready")
    assert uid(pod_of(operated, "old")) == uid(pod)
    assert operated.read("old-server", "service") == service
    until(operated, "taken", "Failed", "the ConfigMap taken-conf exists")
    assert operated.read("taken-conf", "configmap") == foreign
    until(operated, "bad", "Failed", "spark.executor.memory (from spec.executor)")
    until(operated, "refused", "Failed", "spec.dnsPolicy")
    until(operated, "waiting", "Provisioning", "absent")
    operated.end(pod_of(operated, "once"), code=3)
    until(operated, "once", "Failed", "code 3")

    operated.edit("bad", KIND, executor={"memory": "1g"})
    until(operated, "bad", "NotReady")
    operated.delete(pod, force=True)
    labels = pod_of(operated, "old", after=pod)["metadata"]["labels"]
    assert operated.read("old-server", "service")["spec"]["selector"].items() <= labels.items()


@pytest.mark.slow
def test_kubeflows_example_becomes_ready(operated):
    example = SHARED / "examples/spark-connect.yaml"
    if not example.exists():
        pytest.skip("Kubeflow's examples are not here")
    operated.create("ServiceAccount", "spark-operator-spark")
    operated.create(KIND, "c", None, API_VERSION, spec=yaml.safe_load(example.read_text())["spec"])
    operated.operate()
    make_ready(operated, pod_of(operated, "c"))
    until(operated, "c", "Ready")


def client_packages():
    def build(folder):
        wanted = ("grpcio", "grpcio-status", "googleapis-common-protos", "zstandard", "pandas<3", "pyarrow")
        run(SCRIPTS / "uv", "pip", "install", f"--python={sys.executable}", f"--target={folder}", *wanted)

    return cached(f"connect-client-{sys.implementation.cache_tag}", build)


QUERY = """
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
print(spark.sql("select sum(id) from range(0, 1000, 1, 2)").first()[0], spark.conf.get("spark.motto"))
"""


@pytest.mark.slow
def test_a_real_server_answers_a_real_client_and_stops_promptly(operated_for_real):
    operated, motto = operated_for_real, "it's `id`;  $HOME"
    conf = {f"spark.kubernetes.{role}.request.cores": "200m" for role in ("driver", "executor")}
    conf |= {f"spark.{role}.extraJavaOptions": QUICK_JVM for role in ("driver", "executor")}
    create(
        operated,
        "c",
        sparkConf=conf | {"spark.motto": motto},
        server={"memory": "512m", "template": {"spec": {"serviceAccountName": "spark"}}},
        executor={
            "instances": 1,
            "memory": "512m",
            "template": {"metadata": {"labels": {"from": "template"}}},
        },
    )
    operated.operate()
    env = os.environ | {"PYTHONPATH": str(client_packages())}
    status = until(operated, "c", "Ready", where=lambda s: s.get("executors") == {"running": 1}, timeout=150)
    assert len(operated.get("pods", "from=template")) == 1
    address = status["server"]["podIp"]  # the test bed has no kube-proxy
    command = [*operated.cluster.prefix, sys.executable, "-c", QUERY, f"sc://{address}:15002"]
    answer = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    print(operated.kubectl("get", "events"), operated.kubectl("logs", "c-server", "--tail=80", check=False))
    assert answer.stdout == f"499500 {motto}\n", answer.stderr

    began = time.monotonic()
    operated.kubectl("delete", KIND, "c")
    eventually(lambda: not operated.read("c-server", "pod"))
    assert time.monotonic() - began < 25  # the kubelet would kill it after 30
    eventually(lambda: not operated.get("pods,services,configmaps", NAME_LABEL))

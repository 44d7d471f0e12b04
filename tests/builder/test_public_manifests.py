"""SparkApplications that other people wrote. They are not in the repository, so these may be skipped."""

import json
from pathlib import Path

import pytest
import yaml

from portfire.errors import InvalidInput
from portfire.spec.manifest.models import ApplicationSpec
from portfire.spec.manifest.reading import read_manifest
from portfire.spec.shapes import shape_of
from tests.builder.jobs import TARGET, prepared, submitter

DATA = Path(__file__).resolve().parents[3] / "shared/data"
FILES = sorted([*DATA.glob("manifests/*.yaml"), *DATA.glob("kubeflow/examples/*.yaml")])
FILES = [file for file in FILES if "SparkApplication" in file.read_text()]
pytestmark = pytest.mark.skipif(not FILES, reason="no public manifests beside the checkout")

SCHEDULED = "only ScheduledSparkApplication"
FAULTS = {
    "spark-pi-prometheus.yaml": "25: is not valid YAML",  # an unfilled {IMAGE_REGISTRY}; kubectl agrees
    "spark-pi-scheduled.yaml": SCHEDULED,
    "mesosphere--kudo-spark-operator--shuffle-app.yaml": SCHEDULED,
    "tardunge--prefect-spark-on-k8s-operator--scheduled-job.yaml": SCHEDULED,
    "aws-samples--eks-spark-benchmark--examples-node-selector.yaml": "a whole number, not '0.1'",
    "awslabs--data-on-eks--spark-app-without-webhook.yaml": 'benchmark-ng"',  # a stray quote
    "elemeno-ai--spark-on-kf--spark-application.yaml": "metadata.name is 'spark-pi-{epoch}'",
    "naraluwan--spark-on-k8s-with-volcano--spark-pi-volcano.yaml": "did you mean batchScheduler?",
    "owensross27--sedona-rf-coverage--sparkapplication.yaml": "not '${EXECUTORS}'",
    "tommylike--spark-operator-volcano-demo--job-on-queue.yaml": "must be 3",  # Python 2
}


def rendered(file):
    specs = [prepared(spec, submitter(file.parent)) for spec in read_manifest(file)]
    return [item for spec in specs for item in TARGET.render(spec, "job-1")["items"]]


def pod_group_definition(group, version):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"podgroups.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "podgroups", "kind": "PodGroup"},
            "versions": [
                {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
            ],
        },
    }


def as_list(items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


@pytest.fixture(scope="module")
def cluster(api_cluster):
    groups = [("scheduling.volcano.sh", "v1beta1"), ("scheduling.x-k8s.io", "v1alpha1")]
    definitions = as_list([pod_group_definition(*group) for group in groups])
    api_cluster.define(definitions)
    yield api_cluster
    api_cluster.kubectl("delete", "-f-", input=definitions)


def executor_pods(items):
    """Each executor template as a pod, with what the driver would add."""
    for item in items:
        if text := item.get("data", {}).get("podspec-configmap-key"):
            pod = yaml.safe_load(text)
            pod["metadata"] = pod.get("metadata", {}) | {
                "name": "executor",
                "namespace": item["metadata"]["namespace"],
            }
            volumes = pod["spec"].setdefault("volumes", [])
            if "spark-local-dir-1" not in [volume["name"] for volume in volumes]:
                volumes.append({"name": "spark-local-dir-1", "emptyDir": {}})
            for container in pod["spec"]["containers"]:
                container.setdefault("image", "spark")
            yield pod


def prerequisites(items):
    """What the authors' clusters had, and an API server looks up when it admits a pod."""
    for name in {item["metadata"]["namespace"] for item in items}:
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    for name in {item["spec"].get("priorityClassName") for item in items if item["kind"] == "Pod"} - {None}:
        yield {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}


@pytest.mark.cluster
@pytest.mark.parametrize(
    "file", [file for file in FILES if file.name not in FAULTS], ids=lambda file: file.name
)
def test_the_api_server_accepts_the_objects(cluster, file):
    items = rendered(file)
    items += executor_pods(items[:])
    cluster.kubectl("apply", "-f-", input=as_list(list(prerequisites(items))))
    cluster.kubectl("create", "--dry-run=server", "--validate=strict", "-f-", input=as_list(items))


@pytest.mark.parametrize("file", [file for file in FILES if file.name in FAULTS], ids=lambda file: file.name)
def test_a_faulty_manifest_is_refused_for_its_fault(file):
    with pytest.raises(InvalidInput) as refusal:
        rendered(file)
    assert FAULTS[file.name] in str(refusal.value)


def test_every_field_of_kubeflows_definition_is_known():
    def unknown(schema, shape, path):
        if isinstance(shape, list):
            yield from unknown(schema["items"], shape[0], path)
        elif isinstance(shape, dict) and "*" not in shape:
            for name, inner in schema["properties"].items():
                yield from (
                    unknown(inner, shape[name], f"{path}.{name}") if name in shape else [f"{path}.{name}"]
                )

    definition = yaml.load(
        (DATA / "kubeflow/sparkoperator.k8s.io_sparkapplications.yaml").read_text(), yaml.CSafeLoader
    )
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert list(unknown(schema, shape_of(ApplicationSpec), "spec")) == []

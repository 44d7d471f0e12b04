"""What the comparison with spark-submit cannot show: the ways in which Portfire differs from it."""

import base64
import json
import re
import subprocess
import sys

import msgspec
import pyspark
import pytest
from hypothesis import given
from hypothesis import strategies as st

from portfire.errors import InvalidInput
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_job
from portfire.targets.kubernetes.build import with_config_map
from portfire.targets.kubernetes.names import app_name_label, names_of
from tests.builder.jobs import TARGET, Built, K, application, job

EVICTION = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def test_an_attempt_always_gives_the_same_objects_and_another_gives_new_names(tmp_path):
    spec = application(tmp_path, {"batchScheduler": "yunikorn", "driver": {"env": [{"name": "A"}]}})
    stored = msgspec.json.encode(spec)
    first, other = Built(spec).submission, Built(spec, "job-2").submission
    assert msgspec.json.encode(spec) == stored
    assert Built(msgspec.json.decode(stored, type=JobSpec)).submission == first
    assert other.app_id != first.app_id
    shared = {s["metadata"]["name"] for s in first.supports} & {s["metadata"]["name"] for s in other.supports}
    assert shared == {"app-ui-svc"}


@given(st.text(max_size=300))
def test_any_name_gives_valid_object_names(name):
    prefix = names_of(name, "job-1").prefix
    assert re.fullmatch("[a-z][-a-z0-9]*[a-z0-9]", prefix)
    assert len(f"{prefix}-driver-podspec-conf-map") <= 253
    assert re.fullmatch("([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?", app_name_label(name))


@pytest.mark.parametrize(
    ("own", "targets", "env", "chosen"),
    [
        ("3.5.1", "4.1.0", {}, "3.5.1"),
        ("3.5-amzn", None, {}, "3.5-amzn"),
        ("latest", "4.1.0", {}, "4.1.0"),
        (None, None, {}, pyspark.__version__),
        (None, None, {"SPARK_HOME": "none"}, "4.0.0"),
    ],
)
def test_the_version_of_spark(tmp_path, own, targets, env, chosen):
    spec = job(tmp_path, {"spark.portfire.sparkVersion": own}, env=env, target={"spark_version": targets})
    assert Built(spec).pod["metadata"]["labels"]["spark-version"] == chosen


@pytest.mark.parametrize("stated", ["", "3.0.0"])
def test_flytes_versions_state_nothing(tmp_path, stated):
    assert application(tmp_path, {"sparkVersion": stated}).spark_version == pyspark.__version__


def test_a_target_fills_only_gaps(tmp_path):
    target = {"image": "from-target", "service_account": "etl", "namespace": "etl"}
    built = Built(job(tmp_path, target=target))
    assert built.container_of("driver")["image"] == "spark:test"
    assert (built.submission.namespace, built.pod["spec"]["serviceAccountName"]) == ("etl", "etl")
    built = Built(job(tmp_path, {f"{K}.container.image": None}, target=target))
    assert built.container_of("driver")["image"] == "from-target"


def test_eviction_marks_yield_to_the_job_and_spare_endless_ones(tmp_path):
    own = Built(job(tmp_path, {f"{K}.driver.annotation.{EVICTION}": "true"}))
    assert own.pod["metadata"]["annotations"] == {EVICTION: "true", "karpenter.sh/do-not-disrupt": "true"}
    endless = Built(application(tmp_path, {"restartPolicy": {"type": "Always"}}))
    assert "annotations" not in endless.pod["metadata"]


def test_packages_get_a_cache_that_the_image_can_write(tmp_path):
    packages = {"spark.jars.packages": "a:b:1"}
    assert Built(job(tmp_path, packages)).conf["spark.jars.ivy"] == "/tmp/.ivy2"
    assert Built(job(tmp_path, packages | {"spark.jars.ivy": "/own"})).conf["spark.jars.ivy"] == "/own"


def test_the_submitters_token_never_reaches_the_cluster(tmp_path):
    spec = job(tmp_path, {f"{K}.authenticate.submission.oauthToken": "hunter2"})
    assert "submission.oauthToken" not in json.dumps(TARGET.render(spec, "job-1"))


def test_a_masked_render_has_the_same_objects_and_no_secret(tmp_path):
    folder = tmp_path / "token=odd"
    folder.mkdir()
    for name, text in {
        "k.bin": "hunter2",
        "client": "hunter2",
        "job.py": "token = fetch()",
        "app.yaml": "db:\n  password: hunter2\n",
        "pod.yaml": "spec: {containers: [{env: [{name: API_KEY, value: hunter2}]}]}",
    }.items():
        (folder / name).write_text(text)
    conf = {
        "spark.yarn.keytab": folder / "k.bin",
        "spark.yarn.principal": "etl",
        "spark.files": "app.yaml#secret=x,s3a://id:hunter2@bucket/b",
        "spark.hadoop.fs.s3a.secret.key": "hunter2",
        "spark.executor.resource.token.amount": "0",
        f"{K}.authenticate.driver.oauthToken": "hunter2",
        f"{K}.authenticate.driver.clientKeyFile": "client",
        f"{K}.driver.secretKeyRef.PASSWORD": "db:password",
        f"{K}.driver.label.token": "hunter2",
        f"{K}.executor.podTemplateFile": "pod.yaml",
    }
    spec = job(folder, conf, application="job.py")
    plain, masked = (TARGET.render(each, "job-1")["items"] for each in (spec, mask_job(spec)))
    assert [each["metadata"]["name"] for each in masked] == [each["metadata"]["name"] for each in plain]
    encoded = base64.b64encode(b"hunter2").decode()
    assert json.dumps(plain).count(encoded) == 3
    assert not re.search(f"hunter2|{encoded}", json.dumps(masked))
    assert "token = fetch()" in json.dumps(masked)


def test_a_manifest_takes_nothing_from_its_submitter(tmp_path):
    (tmp_path / "log4j2.properties").write_text("rootLogger.level = off")
    env = {"HADOOP_CONF_DIR": ".", "SPARK_CONF_DIR": ".", "PYSPARK_PYTHON": "/mine", "SPARK_USER": "ada"}
    assert Built(application(tmp_path, env=env)).submission == Built(application(tmp_path)).submission


def test_a_spark_config_map_goes_under_the_manifest(tmp_path):
    spec = application(tmp_path, {"sparkConfigMap": "shared", "driver": {"memory": "2g"}})
    defaults = f"spark.driver.memory 9g\nspark.executor.instances 7\n{K}.namespace elsewhere\n"
    built = Built(with_config_map(spec, {"spark-defaults.conf": defaults, "log4j2.properties": "a=b"}))
    assert (built.conf["spark.driver.memory"], built.conf["spark.executor.instances"]) == ("2g", "7")
    assert built.submission.namespace == "default"
    files = built.support(f"{names_of('app', 'job-1').unique}-conf-map")["data"]
    assert files.keys() == {"spark.properties", "log4j2.properties", f"{K}.namespace"}


@pytest.mark.parametrize("key", ["spark.files", f"{K}.kerberos.krb5.path", f"{K}.driver.podTemplateFile"])
def test_the_builder_never_reads_a_file_that_a_setting_names(tmp_path, key):
    (tmp_path / "private").write_text("kind: Pod")
    spec = with_config_map(application(tmp_path), {"spark-defaults.conf": f"{key} {tmp_path}/private"})
    with pytest.raises(InvalidInput, match=r"not sent with the job|cannot be used in a manifest"):
        Built(spec)


def test_conf_files_that_cannot_travel_get_a_note(tmp_path):
    (tmp_path / "latin1.txt").write_bytes(b"caf\xe9")
    (tmp_path / "two words.txt").write_text("x")
    (tmp_path / "large.txt").write_text("x" * (1 << 20))
    (tmp_path / "fine.txt").write_text("x")
    spec = job(tmp_path, env={"SPARK_CONF_DIR": "."})
    assert spec.conf_files == {"fine.txt": "x"}
    assert sorted(re.search(r"/([\w ]+)\.txt", note)[1] for note in spec.notes) == [
        "large",
        "latin1",
        "two words",
    ]


def test_preparing_a_job_imports_nothing_heavy(tmp_path):
    (tmp_path / "job.py").write_text("")
    program = """
import pathlib, sys
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.settings import TargetSettings
from portfire.targets import target_of
settings, by = TargetSettings("kubernetes", image="x"), Submitter(pathlib.Path.cwd(), {"KUBECONFIG": "none"})
assert target_of("kubernetes").prepare(JobSpec(application="job.py"), settings, by, True).files
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split()
    heavy = {"aiohttp", "asyncio", "javaproperties", "obstore", "yaml", "portfire.targets.kubernetes.build"}
    assert heavy.intersection(modules) == set()

"""Preparing, checking and rendering, which start nothing."""

import os
import subprocess
import sys

import pytest

from portfire.errors import InvalidInput
from portfire.scheduling.reports import Outcome
from portfire.spec.command_line import CommandLine, from_command_line
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.manifest.reading import read_manifest
from portfire.spec.settings import TargetSettings
from portfire.targets.local import cluster_mode
from portfire.targets.local.caller import Caller
from portfire.targets.local.target import LocalTarget
from tests.local.tools import INSTALLED_SPARK, shell_spark

TARGET = LocalTarget()
YARN_CLUSTER = {"--master": "yarn", "--deploy-mode": "cluster"}


@pytest.fixture
def by(tmp_path):
    (tmp_path / "job.py").touch()
    return Submitter(tmp_path, {"SPARK_HOME": str(shell_spark(tmp_path / "spark"))})


def prepared(by, application="job.py", arguments=(), defaults=None, **line):
    spec = from_command_line(CommandLine(**line), application, arguments, by)
    spec = TARGET.prepare(spec, TargetSettings("local", defaults or {}), by, offline=False)
    TARGET.check(spec)
    return spec


def test_flags_stay_flags_and_other_settings_stay_out_of_the_command(by):
    spec = prepared(
        by,
        arguments=["--conf", "", "a b"],
        flags={"--num-executors": "3", "--retries": "2"},
        conf=["spark.db.password=hunter2", "spark.sep= ", "spark.executor.memory=2g"],
        defaults={"spark.executor.memory": "1g", "spark.gap": "filled"},
        proxy_user="ann",
    )
    assert TARGET.render(spec, "a-1") == {
        "folder": str(by.folder),
        "command": [
            *(f"{by.folder}/spark/bin/spark-submit", "--properties-file", "spark.properties"),
            *("--conf", "spark.sep= ", "--num-executors", "3", "--proxy-user", "ann"),
            *("job.py", "--conf", "", "a b"),
        ],
        "properties": {
            "spark.db.password": "hunter2",
            "spark.executor.memory": "2g",
            "spark.gap": "filled",
            "spark.master": "local[*]",
        },
    }


@pytest.mark.parametrize(
    ("line", "variables", "expected"),
    [
        ({}, {}, {"PYSPARK_PYTHON": sys.executable}),
        ({"flags": {"--remote": "local"}}, {}, {"PYSPARK_PYTHON": sys.executable}),
        ({"flags": {"--master": "yarn"}}, {}, {"PYSPARK_DRIVER_PYTHON": sys.executable}),
        ({"flags": YARN_CLUSTER}, {}, {}),
        ({"conf": ["spark.pyspark.python=mine"]}, {}, {}),
        ({}, {"PYSPARK_PYTHON": "mine"}, {"PYSPARK_PYTHON": "mine"}),
        ({}, {"PYSPARK_DRIVER_PYTHON": "mine"}, {"PYSPARK_DRIVER_PYTHON": "mine"}),
    ],
)
def test_python_is_chosen_only_for_this_machine_and_never_over_the_user(by, line, variables, expected):
    by.environment |= variables
    environment = Caller.unpacked(TARGET.access(prepared(by, **line), by)).environment
    assert {k.decode(): v.decode() for k, v in environment.items() if k.startswith(b"PYSPARK")} == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"application": "gone.py"}, r"gone\.py: No such file"),
        ({"application": "file:///gone.jar", "main_class": "A"}, r"/gone\.jar: No such file"),
        ({"application": "/dev/stdin"}, "save it as a file"),
        ({"application": "pyspark-shell"}, "interactive shell"),
        ({"arguments": ["a\0b"]}, "NUL"),
        ({"flags": {"--deploy-mode": "cluster"}}, r"deployMode \(from --deploy-mode\) is cluster"),
        ({"flags": YARN_CLUSTER | {"--retries": "1"}}, r"\(from --retries\) cannot be honoured"),
        ({"flags": YARN_CLUSTER | {"--timeout": "1h"}}, r"\(from --timeout\) cannot be honoured"),
    ],
)
def test_refusals(by, line, message):
    with pytest.raises(InvalidInput, match=message):
        prepared(by, **line)


@pytest.mark.parametrize(
    "line",
    [
        {"application": "s3a://bucket/job.py"},
        {"application": "dummy", "main_class": "A", "flags": {"--packages": "a:b:1"}},
    ],
)
def test_an_application_need_not_be_a_local_file(by, line):
    assert TARGET.render(prepared(by, **line), "a-1")["command"][-1] == line["application"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SPARK_HOME": "nowhere"}, "has no bin/spark-submit"),
        ({"PATH": "nowhere"}, "Spark needs Java"),
        ({"JAVA_HOME": "nowhere"}, "JAVA_HOME is nowhere"),
    ],
)
def test_a_missing_spark_or_java_is_named(by, variables, message):
    by.environment = {"SPARK_HOME": str(INSTALLED_SPARK)} | variables
    with pytest.raises(InvalidInput, match=message):
        prepared(by)


def test_a_job_that_was_not_prepared_is_refused():
    with pytest.raises(InvalidInput, match=r"place\.folder"):
        TARGET.check(JobSpec(application="job.py"))


def test_a_manifest_runs_here_and_says_what_it_loses(by):
    (by.folder / "app.yaml").write_text("""
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: etl}
spec:
  type: Python
  mode: cluster
  image: spark
  mainApplicationFile: job.py
  sparkConf: {spark.master: "k8s://https://127.0.0.1:1", spark.sql.shuffle.partitions: "3"}
  driver: {javaOptions: -Da=b, env: [{name: REGION, value: north}]}
  executor: {}
  monitoring: {exposeDriverMetrics: true, exposeExecutorMetrics: true, prometheus: {jmxExporterJar: /j.jar}}
""")
    (spec,) = read_manifest(by.folder / "app.yaml")
    spec = TARGET.prepare(spec, TargetSettings("local"), by, offline=False)
    TARGET.check(spec)
    assert TARGET.render(spec, "a-1")["properties"] == {
        "spark.master": "local[*]",
        "spark.app.name": "etl",
        "spark.sql.shuffle.partitions": "3",
        "spark.executor.instances": "1",
        "spark.driver.extraJavaOptions": "-Da=b",
    }
    assert all(part in spec.notes[-1] for part in ("image", "REGION", "monitoring"))


def test_yarn_is_made_to_wait_and_not_to_rerun(by):
    spec = prepared(by, flags=YARN_CLUSTER, conf=["spark.yarn.submit.waitAppCompletion=false"])
    assert TARGET.render(spec, "a-1")["properties"] == {
        "spark.yarn.submit.waitAppCompletion": "true",
        "spark.yarn.maxAppAttempts": "1",
    }
    assert prepared(by, flags=YARN_CLUSTER, conf=["spark.yarn.maxAppAttempts=3"]).conf.items() >= {
        ("spark.yarn.maxAppAttempts", "3")
    }


@pytest.mark.parametrize(
    ("master", "log", "of_submit", "kind", "message"),
    [
        ("yarn", "report for application_17_0004", "stopped", "stopped", "-kill application_17_0004`"),
        ("yarn", "report for application_17_0004", "succeeded", "succeeded", ""),
        ("yarn", "report for application_17_0004", "failed", "unknown", "may still be running"),
        ("yarn", "application_17_0004 final status: FAILED", "failed", "failed", "ended as FAILED"),
        ("yarn", "no such queue", "failed", "failed", ""),
        ("spark://m", "", "succeeded", "unknown", "level INFO"),
        ("k8s://m", "phase: Running\nphase: Failed", "succeeded", "failed", "ended as Failed"),
        ("k8s://m", "phase: Running\nphase: Succeeded", "succeeded", "succeeded", ""),
        ("k8s://m", "submission ID ns:a-driver", "unknown", "unknown", "--kill ns:a-driver`"),
    ],
)
def test_in_cluster_mode_the_log_tells_of_the_driver(by, master, log, of_submit, kind, message):
    (by.folder / "stderr").write_text(log)
    spec = prepared(by, flags={"--master": master, "--deploy-mode": "cluster"})
    outcome = cluster_mode.outcome(spec, Outcome(of_submit), by.folder)
    assert outcome.kind == kind
    assert message in outcome.message


def test_the_callers_half_loads_nothing_heavy():
    program = "import sys, portfire.targets.local.target; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True, env=os.environ).split()
    assert not {"asyncio", "subprocess", "yaml", "pyspark"} & set(loaded)

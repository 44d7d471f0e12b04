import json

import pytest

from tests.local.tools import GATED

SETTINGS = """
targets:
  big: {kind: local, conf: {spark.driver.memory: 8g, spark.a: target}}
  prod: {kind: kubernetes, image: spark, namespace: etl}
  yarn: {kind: local, conf: {spark.master: yarn, spark.yarn.submit.waitAppCompletion: false}}
"""
MANIFEST = """
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: %s}
spec: {image: spark, mainApplicationFile: "local:///a.py"}
"""


def rendered(user, *args, **options):
    return json.loads(user.run("render", "-o", "json", *args, **options).stdout)


def test_wait_app_completion_false_means_no_wait(user):
    user.write("job.py", GATED)
    done = user.run("submit", "--conf", "spark.kubernetes.submission.waitAppCompletion=False", "job.py")
    assert user.until(done.stdout.strip(), state="running")


def test_a_default_for_another_cluster_manager_does_not_end_the_wait(user):
    user.write("own.conf", "spark.yarn.submit.waitAppCompletion false")
    assert user.run("submit", "--properties-file=own.conf", user.write("a.py", "echo hi")).stdout == "hi\n"


def test_a_targets_word_on_waiting_counts_in_cluster_mode_alone(user):
    line = ["submit", "--config", user.write("settings.yaml", SETTINGS), "--target=yarn"]
    job = user.write("a.py", "echo hi")
    assert user.run(*line, job).stdout == "hi\n"
    assert user.run(*line, "--deploy-mode=cluster", job).stdout.strip() == user.json("jobs")[0]["id"]


@pytest.mark.parametrize("where", ["--master=yarn", "--target=yarn"])
def test_the_queue_is_yarns_on_yarn(user, where):
    user.env["PORTFIRE_CONFIG"] = str(user.write("settings.yaml", SETTINGS))
    assert rendered(user, where, "--queue=etl", "a.py")["properties"]["spark.yarn.queue"] == "etl"


def test_the_settings_of_a_dead_server_are_not_used(user):
    user.home.mkdir(0o700)
    (user.home / "server.config").symlink_to(user.write("settings.yaml", SETTINGS))
    assert "not a target" in user.refused("render", "--target=big", "a.py")


def test_spark_submits_own_kill_and_status_take_a_jobs_id(user):
    job = json.loads(user.run("submit", "--no-wait", "--json", user.write("job.py", GATED)).stdout)["id"]
    user.run("submit", "--kill", job)
    assert "killed" in user.run("submit", "--status", job).stdout


@pytest.mark.parametrize("way", ["before", "after", "variable", "home"])
def test_a_target_of_the_settings_file_fills_the_gaps(user, way):
    user.home.mkdir()
    path = user.write(user.home / "config.yaml" if way == "home" else "settings.yaml", SETTINGS)
    words = {"before": ["--config", path, "render"], "after": ["render", "--config", path]}.get(
        way, ["render"]
    )
    variable = {"variable": str(path), "home": ""}.get(way, "overridden.yaml")
    done = user.run(
        *words, "--json", "--target=big", "-c", "spark.a=job", "a.py", env={"PORTFIRE_CONFIG": variable}
    )
    properties = json.loads(done.stdout)["properties"]
    assert (properties["spark.driver.memory"], properties["spark.a"]) == ("8g", "job")


def test_a_kubernetes_target_overrides_the_machines_master_but_not_the_jobs(user):
    user.env["PORTFIRE_CONFIG"] = str(user.write("settings.yaml", SETTINGS))
    items = rendered(user, "--target=prod", "local:///a.py", env={"MASTER": "local[2]"})["items"]
    assert {item["metadata"]["namespace"] for item in items} == {"etl"}
    assert "spark.master (from --master)" in user.refused("render", "--target=prod", "--master=yarn", "a.py")


def test_every_application_of_a_manifest_is_rendered_with_no_server(user):
    user.write("apps.yaml", "---".join(MANIFEST % name for name in ("one", "two")))
    pods = [
        item["metadata"]["name"]
        for item in rendered(user, "-f", "apps.yaml")["items"]
        if item["kind"] == "Pod"
    ]
    assert pods == ["one-driver", "two-driver"]
    assert not user.home.exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ([], "name the application"),
        (["--mastr", "local", "a.py"], "--master"),
        (["--target", "locl", "a.py"], "did you mean local"),
        (["--retries", "many", "a.py"], "(from --retries) is 'many'"),
        (["--timeout", "0", "a.py"], "(from --timeout)"),
        (["--conf", "spark.portfire.retrys=1", "a.py"], "did you mean retries"),
        (["--config", "none.yaml", "a.py"], "none.yaml: No such file"),
        (["-f", "app.yaml", "a.py"], "'a.py' is extra"),
        (["--json", "a.py"], "needs --no-wait"),
        (["a.py", "caf\udce9"], "not UTF-8"),
    ],
)
def test_a_bad_command_line_is_refused_and_makes_no_job(user, line, message):
    user.write("a.py", "")
    assert message in user.refused("submit", *line)
    assert not user.home.exists() or user.json("jobs") == []


def test_a_remote_server_is_not_silently_replaced_by_a_private_one(user):
    assert "PORTFIRE_URL" in user.refused("jobs", env={"PORTFIRE_URL": "http://127.0.0.1:1"})

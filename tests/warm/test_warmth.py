"""Which jobs may share an engine, and which get none. No JVM is started."""

import os
from types import SimpleNamespace

import pytest

from portfire.client.preparing import prepare
from portfire.home import Home
from portfire.spec.command_line import CommandLine, from_command_line
from portfire.spec.installation import Submitter
from portfire.spec.settings import Settings
from portfire.targets.local import warmth
from portfire.targets.local.caller import Caller
from tests.local.tools import INSTALLED_SPARK, shell_spark


@pytest.fixture
def planned(tmp_path):
    for name in ("job.py", "other.py", "job.jar", "conf/log4j2.properties", "sub/job.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def plan(script="job.py", *arguments, env=None, folder=tmp_path, **line):
        usual = {"SPARK_HOME": str(INSTALLED_SPARK), "SPARK_CONF_DIR": str(tmp_path / "conf"), "SHLVL": "1"}
        by = Submitter(folder, {"PATH": os.environ["PATH"], **usual, **(env or {})})
        spec = from_command_line(CommandLine(**line), script, arguments, by)
        spec = prepare(spec, Settings(), by, offline=True).spec
        attempt = SimpleNamespace(spec=spec, job_id="abc", folder=Home(tmp_path).attempt_folder("abc", 1))
        return warmth.plan(attempt, Caller.of(spec, by), [])

    return plan


def test_jobs_that_differ_in_what_a_jvm_can_change_share_an_engine(planned):
    flags = {"--name": "other", "--py-files": "job.py", "--retries": "1"}
    other = planned("other.py", "x", flags=flags, conf=["spark.sql.ansi.enabled=false"], env={"SHLVL": "2"})
    assert other["key"] == planned()["key"]


@pytest.mark.parametrize(
    "difference",
    [
        {"flags": {"--driver-memory": "2g"}},
        {"flags": {"--master": "local[1]"}},
        {"conf": ["spark.hadoop.a=b"]},
        {"conf": ["spark.sql.codegen.cache.maxEntries=1"]},
        {"env": {"A": "b"}},
    ],
)
def test_other_launch_settings_or_variables_need_another_engine(planned, difference):
    assert planned(**difference)["key"] != planned()["key"]


def test_another_folder_or_an_edited_conf_file_needs_another_engine(planned, tmp_path):
    keys = [planned()["key"], planned(folder=tmp_path / "sub")["key"]]
    (tmp_path / "conf/log4j2.properties").write_text("rootLogger.level = warn")
    keys.append(planned()["key"])
    (tmp_path / "conf/spark-env.sh").write_text("export TOKEN=$(cat token)")
    for token in ("a", "b"):
        (tmp_path / "token").write_text(token)
        keys.append(planned()["key"])
    assert len(set(keys)) == 5


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ({"cold": True}, "it asked to"),
        ({"script": "job.jar"}, "not a Python script"),
        ({"flags": {"--jars": "job.jar"}}, "spark.jars"),
        ({"flags": {"--master": "local-cluster[1,1,1024]"}}, "master is not local"),
        ({"flags": {"--remote": "local"}}, "spark.remote"),
        ({"flags": {"--files": "*.py"}}, "not plain files"),
        ({"flags": {"--driver-java-options": "-javaagent:job.jar"}}, "Java options"),
        ({"conf": ["spark.sql.catalogImplementation=hive"]}, "catalogImplementation"),
        ({"proxy_user": "bob"}, "proxy user"),
        ({"env": {"PORTFIRE_ENGINES": "0"}}, "PORTFIRE_ENGINES"),
    ],
)
def test_a_job_that_no_engine_can_take_is_told_why(planned, job, reason):
    assert reason in planned(**job)


def test_a_vendors_spark_submit_gets_no_engine(planned, tmp_path):
    home = shell_spark(tmp_path / "vendor")
    (home / "jars").symlink_to(INSTALLED_SPARK / "jars")
    assert "not Spark's own" in planned(env={"SPARK_HOME": str(home)})


def test_status_says_why_a_job_was_cold(user):
    user.env["SPARK_HOME"] = str(shell_spark(user.folder / "spark"))
    user.write("job.py", "true")
    job = user.submit("--cold", "job.py")
    assert user.until(job, state="succeeded")["details"]["start"] == "cold, since it asked to"
    assert user.json("engines") == []


def test_a_bad_limit_or_setting_is_refused(user):
    user.write("job.py", "")
    assert "PORTFIRE_ENGINES is 'many'" in user.refused("submit", "job.py", env={"PORTFIRE_ENGINES": "many"})
    assert "spark.portfire.cold" in user.refused("submit", "-c", "spark.portfire.cold=maybe", "job.py")

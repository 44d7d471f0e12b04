"""Jobs on a real standalone master and worker, on loopback."""

import os
import re
import signal
import subprocess
import sys
import zipfile
from contextlib import ExitStack, contextmanager

import pytest

from tests.local.tools import INSTALLED_SPARK
from tests.user import eventually

pytestmark = pytest.mark.spark

DRIVER = """
public class Driver {
    public static void main(String[] args) throws Exception {
        java.nio.file.Files.createFile(java.nio.file.Path.of(args[0]));
        if (args[1].equals("hang")) Thread.sleep(300_000);
        System.exit(Integer.parseInt(args[1]));
    }
}
"""
SPARK_CLASS = INSTALLED_SPARK / "bin" / "spark-class"


@contextmanager
def daemon(folder, name, ready, *args):
    """Yields the match of `ready` in the daemon's log."""
    log = folder / f"{name}.log"
    env = os.environ | {"SPARK_HOME": str(INSTALLED_SPARK), "PYSPARK_PYTHON": sys.executable}
    # The master's REST server would listen on a fixed port.
    env["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    command = [SPARK_CLASS, f"org.apache.spark.deploy.{name.lower()}.{name}"]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", "0", "--webui-port", "0", *args],
            env=env,
            cwd=folder,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield eventually(lambda: re.search(ready, log.read_text()), timeout=120)[0]
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standalone")
    with ExitStack() as stack:
        url = stack.enter_context(daemon(folder, "Master", r"spark://127\.0\.0\.1:\d+"))
        resources = ("--cores", "2", "--memory", "2g", "--work-dir", folder / "work")
        stack.enter_context(daemon(folder, "Worker", "Successfully registered", *resources, url))
        yield url


@pytest.fixture(scope="module")
def in_cluster(master, tmp_path_factory):
    """A command line that still needs a file to create, and an exit code or `hang`."""
    folder = tmp_path_factory.mktemp("jar")
    (folder / "Driver.java").write_text(DRIVER)
    subprocess.run(["javac", "Driver.java"], cwd=folder, check=True)
    with zipfile.ZipFile(folder / "driver.jar", "w") as jar:
        jar.write(folder / "Driver.class", "Driver.class")
    return ["--master", master, "--deploy-mode", "cluster", "--class", "Driver", folder / "driver.jar"]


def test_client_mode(user, master):
    user.write(
        "job.py",
        "from pyspark import SparkContext\n"
        "sc = SparkContext()\n"
        "print(sc.applicationId[:4], sc.defaultParallelism, sc.parallelize(range(100), 2).sum())",
    )
    done = user.run("submit", "--master", master, "--total-executor-cores", "1", "job.py")
    assert done.stdout == "app- 2 4950\n"


@pytest.mark.slow
@pytest.mark.parametrize(("code", "state"), [(0, "succeeded"), (3, "failed")])
def test_cluster_mode_ends_as_its_driver_does(user, in_cluster, code, state):
    no_wait = ("--conf", "spark.standalone.submit.waitAppCompletion=false")
    job = user.submit(*no_wait, *in_cluster, user.folder / "ran", code)
    status = user.until(job, state=state, timeout=120)
    assert (user.folder / "ran").exists()
    assert ("ended as FAILED" in status["reason"]) == bool(code)


@pytest.mark.slow
def test_killing_in_cluster_mode_gives_a_command_that_ends_the_driver(user, in_cluster):
    job = user.submit(*in_cluster, user.folder / "ran", "hang")
    eventually((user.folder / "ran").exists, timeout=120)
    user.run("kill", job)
    advice = re.search(r"may still be running.*`spark-class (.*)`", user.until(job, state="killed")["reason"])
    env = user.env | {"SPARK_HOME": str(INSTALLED_SPARK)}
    subprocess.run([SPARK_CLASS, *advice[1].split()], env=env, check=True)
    eventually(lambda: str(user.folder / "ran") not in subprocess.getoutput("ps -A -ww -o args="))

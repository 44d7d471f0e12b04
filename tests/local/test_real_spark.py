"""Local jobs on real Spark, beside bare spark-submit."""

import json
import os
import signal
import sys

import pytest

from tests.local.tools import INSTALLED_SPARK, bare, processes, sessions
from tests.testbed import spark_home
from tests.user import eventually

pytestmark = pytest.mark.spark

SHOW = """
import json, sys
from pyspark import SparkConf, SparkContext

SparkContext._ensure_initialized()
java = SparkContext._jvm.java.lang
conf = dict(SparkConf().getAll())
del conf["spark.app.submitTime"]
heap, option = java.Runtime.getRuntime().maxMemory(), java.System.getProperty("option")
print(json.dumps({"conf": conf, "arguments": sys.argv[1:], "heap": heap, "option": option}))
"""
FILES = {
    "show.py": SHOW,
    "lib.py": "",
    "data.txt": "",
    "conf/spark-defaults.conf": "spark.a default\nspark.b default\nspark.driver.memory 600m\n",
    "own.conf": "spark.b own\nspark.driver.extraJavaOptions -Doption=own\nspark.master local[3]\n",
}
AWKWARD = ["spark.empty=", "spark.padded= a ", "spark.lines=a\nb\n", "spark.odd key:#=\\t é😀 ${x}=!"]
LINES = {
    "defaults and arguments": (["show.py", "--conf", "a=b", "", "two words", "-f", "--", "é", "$X*"], {}),
    "flags": (
        [
            *("--master=local[2]", "--name", "my job", "--driver-memory", "700m", "--num-executors", "3"),
            *("--executor-memory=2g", "--py-files", "lib.py", "--files", "data.txt"),
            *("--driver-java-options", "-Doption='a b'", "show.py"),
        ],
        {},
    ),
    "a file and awkward values": (
        ["--properties-file", "own.conf", *(word for pair in AWKWARD for word in ("-c", pair)), "show.py"],
        {},
    ),
    "variables": (
        ["--properties-file", "own.conf", "--conf", "spark.executor.instances=4", "show.py"],
        {"MASTER": "local[5]", "SPARK_DRIVER_MEMORY": "800m", "SPARK_EXECUTOR_MEMORY": "3g"},
    ),
    "both files": (["--properties-file", "own.conf", "--load-spark-defaults", "show.py"], {}),
}
CASES = [
    *((None, name) for name in LINES),
    *(pytest.param("3.5.10", name, marks=pytest.mark.slow) for name in LINES if name != "both files"),
]

BUSY = """
import sys, time
from pathlib import Path
from pyspark import SparkContext

def work(_):
    Path("working").touch()
    time.sleep(300)

try:
    SparkContext().parallelize([1], 1).foreach(work)
finally:
    Path("tidied").touch()
"""


@pytest.mark.parametrize(("version", "name"), CASES)
def test_the_job_sees_what_it_would_under_spark_submit(user, version, name):
    for file, text in FILES.items():
        user.write(file, text)
    home = spark_home(version) if version else INSTALLED_SPARK
    line, variables = LINES[name]
    env = {"SPARK_HOME": str(home), "SPARK_CONF_DIR": "conf", "LC_ALL": "C.UTF-8", **variables}
    reference = bare(user, *line, spark_home=home, env=env)
    ours = user.run("submit", "--retries", "0", *line, env=env).stdout
    theirs, log = reference.communicate()
    assert reference.returncode == 0, log
    assert json.loads(ours) == json.loads(theirs)


def test_a_pyspark_job_streams_its_output_and_gives_its_exit_code(user):
    user.write(
        "job.py",
        """
import os, sys, time
from pyspark import SparkContext

sc = SparkContext()
print(sc.parallelize(range(100), 2).map(lambda n: (n % 2, n)).reduceByKey(int.__add__).collectAsMap()[1])
print(sys.executable, *sc.parallelize([1], 1).map(lambda _: sys.executable).collect())
sc._jvm.System.err.println("from the JVM")
while not os.path.exists("go"):
    time.sleep(0.05)
print("from Python", file=sys.stderr)
sys.exit(3)
""",
    )
    with (user.folder / "stderr").open("w") as stderr:
        # With no environment active, `python3` is not the Python that has pyspark.
        path = os.pathsep.join(p for p in os.get_exec_path() if p != os.path.dirname(sys.executable))
        env = {"VIRTUAL_ENV": "", "CONDA_PREFIX": "", "PATH": path}
        submit = user.start("submit", "job.py", stderr=stderr, env=env)
    assert submit.stdout.readline() == "2500\n"
    assert [os.path.dirname(p) for p in submit.stdout.readline().split()] == [f"{sys.prefix}/bin"] * 2
    eventually(lambda: "from the JVM" in (user.folder / "stderr").read_text())
    user.write("go", "")
    # spark-submit itself sends both streams of a Python driver to its standard output.
    assert submit.stdout.read() == "from Python\n"
    assert submit.wait() == 3


def test_ctrl_c_does_what_it_does_to_spark_submit(user):
    user.write("busy.py", BUSY)

    def interrupted(process):
        eventually((user.folder / "working").exists, timeout=120)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate()
        eventually((user.folder / "tidied").exists)
        for name in ("working", "tidied"):
            (user.folder / name).unlink()
        return process.returncode

    theirs = interrupted(bare(user, "busy.py"))
    assert interrupted(user.start("submit", "busy.py", start_new_session=True)) == theirs == 130
    assert [job["state"] for job in user.json("jobs")] == ["killed"]
    eventually(lambda: not any(map(processes, sessions(user.home))), timeout=10)


@pytest.mark.parametrize("options", [[], pytest.param(["--cold"], marks=pytest.mark.slow)])
def test_kill_leaves_no_jvm_driver_or_worker(user, options):
    user.write("busy.py", BUSY)
    job = user.submit(*options, "busy.py")
    eventually((user.folder / "working").exists, timeout=120)
    its_own = sessions(user.home)
    assert sum(len(processes(session)) for session in its_own) >= 4
    user.run("kill", job)
    user.until(job, state="killed", exit_code=143)
    eventually(lambda: not any(map(processes, its_own)), timeout=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [["--remote", "local[1]"], ["-c", "spark.remote=sc://127.0.0.1:1"], ["-c", "spark.api.mode=connect"]],
)
def test_spark_connect_is_set_up_as_under_spark_submit(user, line):
    user.write("job.py", "import os; print(sorted(v for v in os.environ.items() if v[0][:6] == 'SPARK_'))")
    ours = user.run("submit", *line, "job.py").stdout
    assert ours == bare(user, *line, "job.py").communicate()[0]

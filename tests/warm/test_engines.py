"""When engines come and go, and what becomes of their jobs. Most cases cost a JVM, and so are slow."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.local.tools import processes
from tests.user import alive, eventually
from tests.warm import jobs

pytestmark = [pytest.mark.spark, pytest.mark.slow]

GATED = """
import os, time
open("runs", "a").write(f"{os.getpid()}\\n")
while not os.path.exists("go"):
    time.sleep(0.02)
print("after")
"""
SESSION = jobs.SESSION + "spark = SparkSession.builder.getOrCreate()\n"
SPOILERS = {
    "a metastore": (
        jobs.SESSION
        + """
spark = SparkSession.builder.enableHiveSupport().getOrCreate()
spark.sql("CREATE TABLE IF NOT EXISTS kept (n int) USING parquet")
print(spark.catalog.tableExists("kept"))""",
        "True\n",
    ),
    "a stream": (SESSION + "spark.readStream.format('rate').load().writeStream.format('noop').start()", ""),
    "a static method": (
        SESSION + """spark.sql("SELECT reflect('java.lang.System', 'setProperty', 'a', 'b')").collect()""",
        "",
    ),
    "a running task": (
        SESSION
        + """
import threading, time
work = lambda _: (open("working", "w"), time.sleep(300))
threading.Thread(target=spark.sparkContext.range(1).foreach, args=[work], daemon=True).start()
while not os.path.exists("working"):
    time.sleep(0.02)""",
        "",
    ),
    "another program": (
        "import subprocess, sys; subprocess.run([sys.executable, 'small.py'], check=True)",
        "True\n",
    ),
    "a fork": (
        jobs.SESSION + "if not os.fork(): SparkContext()._jvm.System.gc(); os._exit(0)\nos.wait()",
        "",
    ),
}


@pytest.fixture
def host(newcomer):
    """Someone with an engine that has a context ready."""
    newcomer.write("small.py", jobs.SMALL)
    newcomer.write("gated.py", GATED)
    assert newcomer.job("small.py").start.startswith("cold, as job 1 of engine")
    return newcomer


def gated(user, *options):
    """The id of a running job, and its Python's."""
    job, runs = user.submit(*options, "gated.py"), user.folder / "runs"
    return job, int(eventually(lambda: runs.exists() and runs.read_text()))


@pytest.mark.parametrize("name", SPOILERS)
def test_an_engine_that_cannot_be_proved_clean_ends_with_its_job(host, name):
    script, output = SPOILERS[name]
    host.write("spoiler.py", script)
    (engine,) = host.engines()
    done = host.warm("spoiler.py", leaves=True)
    assert (done.stdout, done.returncode) == (output, 0)
    assert not alive(engine["pid"])


def test_a_jar_that_is_added_on_a_used_engine_reaches_its_tasks(host):
    host.write(
        "Next.java",
        "public class Next implements org.apache.spark.sql.api.java.UDF1<Long, Long> {"
        " static long calls; public Long call(Long n) { return ++calls; } }",
    )
    javac = ["javac", "--release=17", "-proc:none", "-cp", f"{host.spark}/jars/*", "Next.java"]
    for command in (javac, ["jar", "cf", "next.jar", "Next.class"]):
        subprocess.run(command, cwd=host.folder, check=True)
    use = """
spark.sql("ADD JAR next.jar")
spark.udf.registerJavaFunction("next", "Next", "long")
print(spark.range(1).selectExpr("next(id)").first()[0])"""
    host.write("jar.py", SESSION + use)
    host.warm("small.py")
    assert host.warm("jar.py", leaves=True).stdout == "1\n"
    assert host.engines() == []


def test_a_job_outlives_the_server_and_stop_lets_it_finish(host):
    job, _ = gated(host)
    (engine,) = host.engines()
    assert engine["state"] == "busy"
    host.run("stop")
    host.write("go", "")
    host.until(job, state="succeeded")
    assert host.run("logs", job).stdout == "after\n"
    assert not alive(engine["pid"])


@pytest.mark.parametrize("victim", ["jvm", "attendant", "python"])
def test_a_job_whose_process_is_killed_fails_once_and_leaves_nothing(host, victim):
    job, python = gated(host)
    (engine,) = host.engines()
    attendant = int(host.until(job, state="running")["details"]["pid"])
    os.kill({"jvm": engine["pid"], "attendant": attendant, "python": python}[victim], signal.SIGKILL)
    host.until(job, state="failed", exit_code=137)
    assert not alive(python)
    assert (host.folder / "runs").read_text() == f"{python}\n"
    assert host.job("small.py").stdout == "True\n"


def test_a_time_out_ends_the_job_and_its_engine(host):
    (engine,) = host.engines()
    session = os.getsid(engine["pid"])
    assert "time" in host.job("--timeout", "2s", "gated.py").status["reason"]
    eventually(lambda: not processes(session), timeout=5)


def test_a_busy_engine_is_not_shared_and_their_number_is_bounded(host):
    host.env["PORTFIRE_ENGINES"] = "1"
    (first,) = host.engines()
    job, _ = gated(host)
    eventually(lambda: not alive(first["pid"]))
    assert host.job("--timeout", "5m", "small.py").start == "cold, since every engine is busy"
    host.write("go", "")
    host.until(job, state="succeeded")


def test_jobs_that_come_together_take_turns(host):
    ids = [host.submit("small.py") for _ in range(3)]
    assert [host.run("logs", "--follow", job).stdout for job in ids] == ["True\n"] * 3
    assert sum(engine["jobs"] for engine in host.engines()) == 4


def test_an_engine_that_was_killed_while_idle_is_replaced(host):
    os.kill(host.engines()[0]["pid"], signal.SIGKILL)
    assert host.job("small.py").stdout == "True\n"


def test_an_edit_to_a_module_that_the_engine_has_loaded_is_seen(newcomer):
    newcomer.env["PYTHONPATH"] = os.pathsep.join([str(newcomer.folder / "lib"), os.getenv("PYTHONPATH", "")])
    newcomer.write("job.py", "import sitecustomize; print(sitecustomize.VALUE)")
    for value in (1, 22):
        newcomer.write("lib/sitecustomize.py", f"VALUE = {value}")
        assert newcomer.job("job.py").stdout == f"{value}\n"


def test_a_module_that_shadows_a_loaded_one_makes_the_job_cold(host):
    host.write("own/heapq.py", "VALUE = 'own'")
    host.write("own/job.py", "import heapq; print(heapq.VALUE)")
    done = host.job("own/job.py")
    assert (done.stdout, done.start) == ("own\n", "cold, since it has a module of its own named heapq")


def test_a_jvm_that_cannot_start_says_so_once(newcomer):
    newcomer.write("small.py", jobs.SMALL)
    done = newcomer.job("--driver-java-options", "-XX:Nonsense=1 -Xss1", "small.py")
    assert done.returncode == 1
    assert newcomer.run("logs", done.status["id"]).stderr.count("Could not create the Java") == 1


def test_an_idle_engine_leaves(newcomer):
    newcomer.write("small.py", jobs.SMALL)
    newcomer.job("small.py", env={"PORTFIRE_IDLE_TIMEOUT": "3s"})
    (engine,) = newcomer.engines()
    eventually(lambda: not alive(engine["pid"]))


def test_an_engine_keeps_no_environment_on_disk_and_leaves_with_its_home(newcomer):
    newcomer.write("small.py", jobs.SMALL)
    newcomer.job("small.py", env={"TOKEN": "swordfish"})
    (engine,) = newcomer.engines()
    files = [path for path in (newcomer.home / "engines").rglob("*") if path.is_file()]
    assert not [path for path in files if b"swordfish" in path.read_bytes()]
    shutil.rmtree(newcomer.home / "engines")
    eventually(lambda: not alive(engine["pid"]))

"""Warm engines, from command start to exit, beside spark-submit and Spark's own reused Connect server."""

import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median

from benchmarks.timing import Comparison, timed
from tests.local.tools import bare
from tests.operator.test_connect import client_packages
from tests.user import User

SMALL = """
from pyspark.sql import SparkSession, functions as F

spark = SparkSession.builder.appName("small").getOrCreate()
totals = spark.range(20_000).groupBy((F.col("id") % 10).alias("key")).agg(F.sum("id").alias("total"))
print(max(row.total for row in totals.collect()))
spark.stop()
"""
SMALL_ANSWER = "20008000\n"
WITH_WORKERS = SMALL.replace(
    "spark.range(20_000)", 'spark.createDataFrame([(n,) for n in range(20_000)], "id long")'
)
LONG = """
import sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
numbers = spark.range(int(sys.argv[1]), numPartitions=16)
hashes = numbers.selectExpr("sha2(sha2(string(id), 512), 512) AS hash")
print(hashes.selectExpr("length(max(hash))").first()[0])
"""
PAUSE_SECONDS = 3
LONG_SECONDS = 65


def small(folder, rounds):
    """The contenders do not take turns: an engine and a Connect server each compile in the background."""
    with User(folder) as user:
        user.write("small.py", SMALL)
        user.write("workers.py", WITH_WORKERS)

        def series(start, count, pause=PAUSE_SECONDS):
            return [(time.sleep(pause), timed(_answered, start, SMALL_ANSWER)())[1] for _ in range(count)]

        def cold(script):
            return median(series(lambda: bare(user, script), min(rounds, 3), pause=0))

        def warm(script, pause):
            user.run("stop")
            return series(lambda: user.start("submit", script), 2 + rounds, pause)

        baseline = cold("small.py")
        with _connect(user) as client:
            connect = median(series(client, 2 + rounds)[2:])
        first, second, *later = warm("small.py", PAUSE_SECONDS)
        yield Comparison("A small job, first run, with no server yet", first, baseline, slower_by=1.15)
        yield Comparison("Its second run", second, baseline)
        yield Comparison(f"Its later runs, {PAUSE_SECONDS} s apart", median(later), baseline, faster_by=15)
        yield Comparison("The same, beside the reused Connect server", median(later), connect, faster_by=3)
        yield Comparison("Back to back", median(warm("small.py", 0)[2:]), baseline, faster_by=10)
        with_workers = median(warm("workers.py", PAUSE_SECONDS)[2:])
        user.run("stop")
        yield Comparison("With rows from Python, which need its workers", with_workers, cold("workers.py"))


def long(folder, rounds):
    """The engine is new each time, which is its worst case."""
    with User(folder) as user:
        user.write("long.py", LONG)

        def through_spark_submit(rows):
            return timed(_answered, lambda: bare(user, "long.py", str(rows)), "128\n")

        def through_portfire():
            seconds = timed(_answered, lambda: user.start("submit", "long.py", str(rows)), "128\n")()
            user.run("stop")
            return seconds

        trial = 20_000_000
        computing = through_spark_submit(trial)() - through_spark_submit(16)()
        rows = int(trial * LONG_SECONDS / computing)
        turns = [(through_spark_submit(rows)(), through_portfire()) for _ in range(max(rounds // 9, 1))]
    baseline, ours = map(median, zip(*turns, strict=True))
    yield Comparison("A job that computes for over a minute", ours, baseline, slower_by=1.05)


def _answered(start, answer):
    output, errors = start().communicate()
    assert output.endswith(answer), output + errors


@contextmanager
def _connect(user):
    """Starts a client, the first of which starts the server."""
    env = user.env | {
        "PYTHONPATH": str(client_packages()),
        "PYTHONPYCACHEPREFIX": str(user.folder / "compiled"),
        "SPARK_REMOTE": "local[*]",
        "SPARK_LOCAL_CONNECT_REUSE": "1",
        "SPARK_LOCAL_CONNECT_DISCOVERY": str(user.folder / "connect" / "server.json"),
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def python(*arguments):
        return subprocess.Popen([sys.executable, *arguments], cwd=user.folder, env=env, **pipes)

    try:
        yield lambda: python("small.py")
    finally:
        python("-m", "pyspark.sql.connect.local_server", "--stop").communicate()

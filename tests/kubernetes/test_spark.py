"""Real Spark, with executors and a shuffle, in real containers."""

import subprocess

import pytest

from tests.testbed import spark_home
from tests.testbed.images import SPARK_VERSION
from tests.user import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.spark]

SCRIPT = """
import socket, sys
from pyspark import SparkContext

def keyed(number):
    import buckets
    return buckets.of(number), (number, {socket.gethostname()})

def merged(a, b):
    return a[0] + b[0], a[1] | b[1]

with SparkContext() as spark:
    sums = sorted(spark.parallelize(range(int(sys.argv[1])), 4).map(keyed).reduceByKey(merged, 2).collect())
print("sums", [total for _, (total, _) in sums])
print("on executors", all("-exec-" in host for _, (_, hosts) in sums for host in hosts))
"""
PROGRAM = """
import java.util.*;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

public class Words {
    public static void main(String[] words) {
        try (JavaSparkContext spark = new JavaSparkContext()) {
            Map<String, Integer> counts = spark.parallelize(Arrays.asList(words), 3)
                .mapToPair(word -> new Tuple2<>(word, 1)).reduceByKey(Integer::sum, 2).collectAsMap();
            System.out.println("counts " + new TreeMap<>(counts) + " on " + spark.master().substring(0, 3));
        }
    }
}
"""


@pytest.fixture
def script(user):
    user.write("lib/buckets.py", "def of(number):\n    return number % 3\n")
    user.write("sums.py", SCRIPT)
    return ["--py-files=lib/buckets.py", "sums.py", "1000"]


def assert_right_sums(output):
    assert f"sums {[sum(range(start, 1000, 3)) for start in range(3)]}\n" in output
    assert "on executors True\n" in output


def test_a_local_script_with_its_modules(real, user, script):
    job = user.submit(*real.options(), "--num-executors=2", *script)
    eventually(lambda: user.json("status", job)["details"].get("executors") == "2 running", timeout=180)
    user.run("wait", job)
    assert_right_sums(real.log(job))
    eventually(lambda: len(real.space.get("pods")) == 1 and not real.space.supports())


def test_a_jar(real, user):
    user.write("Words.java", PROGRAM)
    for command in (
        ["javac", "--release=17", "-proc:none", "-cp", f"{spark_home(SPARK_VERSION)}/jars/*", "Words.java"],
        ["jar", "cf", "words.jar", "Words.class"],
    ):
        subprocess.run(command, cwd=user.folder, check=True)
    done = user.run("submit", *real.options(), "--num-executors=1", "--class=Words", "words.jar", *"abacab")
    assert "counts {a=3, b=2, c=1} on k8s\n" in done.stdout


def test_dynamic_allocation(real, user, script):
    settings = {"enabled": "true", "shuffleTracking.enabled": "true", "minExecutors": 0, "maxExecutors": 2}
    conf = {f"spark.dynamicAllocation.{key}": value for key, value in settings.items()}
    output = user.run("submit", *real.options(conf), *script).stdout
    assert_right_sums(output)
    assert "because tasks are backlogged" in output


def test_a_manifest(real, user):
    executor = {
        "instances": 1,
        "coreRequest": "200m",
        "memory": "512m",
        "env": [{"name": "WORD", "value": "hi"}],
    }
    real.space.create(
        "ConfigMap",
        "code",
        data={
            "main.py": (
                "import os, pyspark\n"
                "print('got', pyspark.SparkContext().range(1).map(lambda _: os.environ['WORD']).collect())"
            )
        },
    )
    driver = {
        "coreRequest": "200m",
        "memory": "512m",
        "serviceAccount": "spark",
        "configMaps": [{"name": "code", "path": "/code"}],
    }
    manifest = real.manifest(mainApplicationFile="local:///code/main.py", driver=driver, executor=executor)
    assert "got ['hi']\n" in user.run("submit", *manifest).stdout
    assert real.space.driver()["metadata"]["name"] == "app-driver"


def test_a_failure_shows_the_exception(real, user):
    user.write("bad.py", "raise KeyError('no such column')")
    assert "exited with code 1: KeyError: 'no such column'" in user.refused(
        "submit", *real.options(), "bad.py"
    )

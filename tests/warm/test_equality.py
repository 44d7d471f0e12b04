"""Jobs give on a used engine what they give under spark-submit. The tests of this file share one engine."""

import json
import subprocess
import sys

import pytest

from tests.warm import jobs

pytestmark = pytest.mark.spark

ENDINGS = {
    "an exception": "def f():\n    raise KeyError('é')\nprint('before')\nf()",
    "a code": "import sys; print('to stderr', file=sys.stderr); sys.exit(3)",
    "a message": "raise SystemExit('no input')",
    "a syntax error": "print(",
    "threads, atexit and __del__": """
import atexit, threading, time
class Last:
    def __del__(self): print("deleted", time.__name__)
last = Last()
atexit.register(print, "atexit")
threading.Thread(target=lambda: (time.sleep(0.1), print("thread"))).start()
""",
    "much output": "import sys; print('x' * 3_000_000, sys.argv[1:])",
}


@pytest.fixture
def used(regular):
    """Someone whose engine has run a job."""
    regular.write("small.py", jobs.SMALL)
    if not [engine for engine in regular.engines() if engine["state"] == "idle"]:
        assert regular.job("small.py").stdout == "True\n"
    return regular


def test_nothing_passes_from_one_job_to_the_next(regular):
    for name, text in {"untidy.py": jobs.UNTIDY, "look.py": jobs.LOOK, "data/1.csv": "1\n"}.items():
        regular.write(name, text)
    regular.write("lib/helper.py", "VALUE = 'old'")
    options = ("--py-files", "lib/helper.py")
    first = regular.job(*options, "--conf", "spark.sql.leak.too=yes", "untidy.py", env={"OLDPWD": "/"})
    assert first.returncode == 0, first.stdout
    assert "then left" not in first.start

    regular.write("data/2.csv", "2\n")
    regular.write("lib/helper.py", "VALUE = 'new'")
    line, env = (*options, "look.py", "two words", "é", ""), {"OLDPWD": "/tmp"}
    expected = json.loads(regular.cold(*line, env=env)[0])
    assert (expected["rows"], expected["helper"]) == ([1, 2], "new")
    # The first is not what the engine expects. The second gets a context that was made ahead.
    for _ in range(2):
        done = regular.warm(*line, env=env)
        assert json.loads(done.stdout) == expected
        assert done.stderr.count("Submitted application") == 1
        assert "untidy" not in done.stderr
    assert "authentication enabled" in done.stderr  # so its ports were closed to others while it waited

    regular.write("lib/helper.py", "VALUE = 'newer'")
    assert json.loads(regular.warm(*line, env=env).stdout)["worker"][0][0] == "newer"


@pytest.mark.parametrize("name", ENDINGS)
def test_a_script_ends_as_it_does_under_python(used, name):
    script = used.write("ending.py", ENDINGS[name])
    plain = subprocess.run(
        [sys.executable, "-u", script, "-a"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    done = used.warm("ending.py", "-a")
    assert (done.stdout, done.returncode) == (plain.stdout, plain.returncode)


def test_a_file_that_is_left_open_is_written(used):
    used.write("open.py", "file = open('left', 'w'); file.write('whole')")
    used.warm("open.py")
    assert (used.folder / "left").read_text() == "whole"


def test_a_job_may_make_several_contexts(used):
    loop = """
for cores in (1, 3):
    with SparkContext(f"local[{cores}]") as sc:
        print(sc.defaultParallelism)
"""
    used.write("several.py", jobs.SESSION + loop)
    assert used.warm("several.py").stdout == "1\n3\n"


def test_an_event_log_is_whole_when_its_job_ends_and_none_is_begun_ahead(used):
    (events := used.folder / "events").mkdir()
    settings = {"enabled": "true", "dir": str(events), "rolling.enabled": "false", "compress": "false"}
    pairs = [(f"spark.eventLog.{key}", value) for key, value in settings.items()]
    used.write("logged.py", f"{jobs.SESSION}SparkContext(conf=SparkConf().setAll({pairs}))")
    used.warm("logged.py")
    (log,) = events.glob("local-*")
    assert "SparkListenerApplicationEnd" in log.read_text()
    used.warm("small.py")
    assert list(events.glob("local-*")) == [log]


def test_a_failed_spark_job_costs_no_engine(used):
    used.write("fails.py", jobs.SESSION + "SparkContext().range(4).foreach(lambda n: 1 / 0)")
    done = used.warm("fails.py")
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.status["reason"]
    used.warm("small.py")


@pytest.mark.slow
def test_a_setting_that_only_a_new_jvm_takes_gets_one(used):
    script = """
spark = SparkSession.builder.config("spark.sql.broadcastExchange.maxThreadThreshold", 7).getOrCreate()
print(spark._jvm.java.lang.management.ManagementFactory.getRuntimeMXBean().getPid())
"""
    used.write("once.py", jobs.SESSION + script)
    (engine,) = used.engines()
    done = used.job("once.py")
    assert done.start.startswith("cold, since its code sets spark.sql.broadcastExchange"), done.stdout
    assert int(done.stdout.split()[-1]) != engine["pid"]
    assert engine["id"] in used.warm("small.py").start


def test_the_jvm_is_as_new_until_a_job_reaches_into_it(used):
    used.write("inside.py", jobs.LOOK_INSIDE)
    assert json.loads(used.warm("inside.py", leaves=True).stdout) == [{}, None, None, "Europe/Paris", True]
    assert used.engines() == []

"""Steps that reach for what the whole application shares, which the planner did not foresee."""

import pytest

from portfire.driver.settings import scope
from tests.steps.briefs import SESSION

pytestmark = pytest.mark.spark

PROBE = """
system, context = spark._jvm.System, spark.sparkContext
level = spark._jvm.org.apache.logging.log4j.LogManager.getRootLogger().getLevel().toString()
hadoop = context._jsc.hadoopConfiguration()
print(system.getProperty("left"), level, context.getCheckpointDir(), hadoop.get("left"))
"""


@pytest.fixture(scope="module")
def reached(new_steps):
    steps = new_steps()
    steps.script(
        "patient",
        """
        import os, time, meeting
        spark.sparkContext.setLogLevel("WARN")
        meeting.await_("about_to")
        time.sleep(1)
        print(os.path.exists("changed.reached"), spark.range(2).count())
        """,
    )
    steps.script(
        "changes",
        """
        import os, meeting
        spark.sparkContext.parallelize([1]).cache()
        spark.sparkContext.setLogLevel("error")
        meeting.reach("about_to")
        spark.sparkContext.setSystemProperty("left", "behind")
        meeting.reach("changed")
        print(spark.sparkContext.range(1, numSlices=1).map(lambda _: os.getppid()).first())
        spark.sparkContext.setCheckpointDir("checkpoints")
        spark.sparkContext.cancelAllJobs()
        """,
    )
    daemon = "import os; print(spark.sparkContext.range(1, numSlices=1).map(lambda _: os.getppid()).first())"
    steps.script("reuses", daemon, after=["changes"])
    steps.function("holds", "def step(spark): return spark.range(3)", after=["reuses"])
    asks = SESSION.replace("builder", "builder.config('spark.rdd.compress', 'false')")
    steps.script("asks", asks, head="", after=["holds"])
    steps.script(
        "calls",
        PROBE
        + """
print(context._jsc.sc().getPersistentRDDs().size())
context._jsc.hadoopConfiguration().set("left", "behind")
settings = getattr(getattr(spark._jvm, "org.apache.spark.sql.internal.SQLConf$"), "MODULE$")
field = next(f for f in settings.getClass().getDeclaredFields() if f.getName().endswith("staticConfKeys"))
field.setAccessible(True)
print(*field.get(settings))
""",
        after=["holds"],
    )
    takes = "def step(spark, frame):\n print(frame.count())\n" + PROBE.replace("\n", "\n ")
    reflects = "SELECT reflect('java.lang.System', 'setProperty', 'left', 'behind')"
    steps.script("reflects", f"spark.sql({reflects!r}).collect()", after=["holds"])
    steps.function("takes", takes, inputs=["holds"], after=["calls", "reflects"])
    steps.script("later", "", head="", after=["takes"])
    return steps.run()


def test_a_step_that_changes_shared_state_waits_for_the_others(reached):
    assert reached.said("patient") == ["False 2"]
    assert reached.end("changes")["alone"] == "it sets a system property"
    assert "alone" not in reached.end("patient")


def test_steps_that_set_the_log_level_quieten_the_log_and_do_not_wait(reached):
    log = (reached.folder / "stderr").read_text()
    assert log.count("Starting job: runJob at PythonRDD") == 1  # that of `reuses`, and not of `changes`


def test_what_it_changed_is_put_back(reached):
    assert reached.said("calls")[0] == reached.said("takes")[1] == "None INFO None None"


def test_a_later_step_forks_its_workers_from_the_same_daemon(reached):
    assert reached.said("reuses") == reached.said("changes")


def test_the_cached_rdds_of_earlier_steps_are_freed(reached):
    assert reached.said("calls")[1] == "1"  # the result that is held


def test_after_a_call_into_the_jvm_only_the_takers_of_held_results_run(reached):
    assert reached.end("calls")["alone"].endswith("in the JVM")
    assert reached.said("takes")[0] == "3"
    assert reached.closed
    assert reached.events("later") == []


def test_a_setting_that_the_context_lacks_is_refused_while_results_are_held(reached):
    end = reached.end("asks")
    assert end["event"] == "failed"
    assert "spark.rdd.compress" in end["message"]
    assert "spark.rdd.compress" in end["alone"]


def test_no_static_setting_is_taken_for_a_sessions(reached):
    static = reached.said("calls")[2].split()
    assert len(static) > 10
    assert [key for key in static if scope(key) != "application"] == []


@pytest.mark.slow
def test_steps_that_ask_for_another_context_get_their_own_one_at_a_time(new_steps):
    steps = new_steps()
    steps.script(
        "shares", "import meeting; meeting.await_('5'); meeting.await_('7'); print(spark.range(2).count())"
    )
    for cores in "57":
        text = f"""
            import meeting
            from pyspark.sql import SparkSession
            meeting.reach("{cores}")
            spark = SparkSession.builder.config("spark.default.parallelism", {cores}).getOrCreate()
            print(spark.sparkContext.defaultParallelism, spark.conf.get("spark.sql.ansi.enabled"))
        """
        steps.script(f"own{cores}", text, head="", session={"spark.sql.ansi.enabled": "false"})
    steps.script("later", "", after=["own5"])
    steps.script("opens", "", SESSION.replace("builder", "builder.config('spark.hadoop.fs.x.key', 'k')"))
    ran = steps.run()
    assert [ran.said(name)[-1] for name in ("shares", "own5", "own7")] == ["2", "5 false", "7 false"]
    assert "spark.default.parallelism" in ran.end("own5")["alone"]
    assert "cannot share an application: it sets spark.hadoop.fs.x.key" in ran.end("opens")["message"]
    assert (ran.closed, ran.events("later")) == (True, [])


@pytest.mark.slow
def test_a_step_that_is_alone_makes_its_own_context_and_is_retried_in_a_new_job(new_steps):
    steps = new_steps()
    text = """
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.master("local[1,2]").getOrCreate()
        print(spark._jsc.sc().master(), spark.conf.get("spark.sql.shuffle.partitions"))
        raise SystemExit(5)
    """
    steps.script("only", text, head="", session={"spark.sql.shuffle.partitions": "3"}, last_try=2)
    ran = steps.run(alone=True)
    assert ran.printed("only") == ["local[1,2] 3"]
    assert ran.events("only") == [("started", 1), ("failed", 1)]
    assert ran.closed
    assert "alone" not in ran.end("only")


@pytest.mark.slow
def test_steps_share_a_metastore_and_streams_can_call_back(new_steps):
    steps = new_steps()
    steps.script("makes", "spark.range(4).write.saveAsTable('kept'); spark.stop()")
    steps.sql("reads", "SELECT count(*) AS n FROM kept", after=["makes"])
    for name in ("streams", "streams_too"):
        text = """
            batches = spark.readStream.table("kept").writeStream.trigger(availableNow=True)
            batches.foreachBatch(lambda rows, _: print(rows.count())).start().awaitTermination()
        """
        steps.script(name, text, SESSION, after=["reads"])
    ran = steps.run(conf={"spark.sql.catalogImplementation": "hive"})
    assert "|4  |" in ran.said("reads")
    assert ran.said("streams") == ran.said("streams_too") == ["4"]


@pytest.mark.slow
def test_executors_in_other_processes_import_the_bundle_and_lose_a_steps_workers(new_steps):
    steps = new_steps()
    steps.write("tools/__init__.py", "")
    steps.write("tools/ids.py", "import os\ndef daemon(_): return os.getppid()")
    finds = """
        from tools import ids
        open("daemon", "w").write(str(spark.sparkContext.range(1).map(ids.daemon).first()))
    """
    steps.script("finds", finds)
    waits = "import os, time\nwhile os.path.exists('/proc/' + open('daemon').read()): time.sleep(0.1)"
    steps.script("waits", waits, head="", after=["finds"], timeout=100)
    ran = steps.run(here=False, conf={"spark.master": "local-cluster[1,1,1024]"})
    assert ran.said("finds") == ran.said("waits") == []

"""Pairs of scripts that are written to leak into each other, in one application."""

import re

from tests.steps.briefs import SESSION, given

LITTER = """
import os, sys, json, meeting
spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
spark.range(3).createTempView("mine")
spark.range(3).createGlobalTempView("everyones")
spark.udf.register("twice", lambda x: 2 * x)
spark.sql("CREATE DATABASE {name}")
spark.sql("USE {name}")
with open("{name}.csv", "w") as file:
    file.write("old\\n")
spark.read.csv("{name}.csv", "a string").cache().count()
spark.sparkContext.setLocalProperty("left", "behind")
spark.sparkContext._conf.set("spark.left", "behind")
os.environ["LEFT"] = json.left = "behind"
"""
SEARCH = """
import os, json
with open("{name}.csv", "w") as file:
    file.write("new\\n")
print(spark.read.csv("{name}.csv", "a string").first().a)
print(spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo", spark.catalog.functionExists("twice"))
print(spark.sql("SHOW VIEWS IN global_temp").collect(), spark.sql("SHOW DATABASES").count())
context = spark.sparkContext
print(context.getLocalProperty("left"), context.getConf().get("spark.left"))
print(os.getenv("LEFT"), vars(json).get("left"))
"""
NOTHING_FOUND = ["new", "False False", "[] 1", "None None", "None None"]


def one_after_another(steps):
    steps.script("litters", LITTER.format(name="earlier"))
    steps.script("follows", SEARCH.format(name="earlier"), after=["litters"])


@given(one_after_another)
def test_a_step_finds_nothing_of_an_earlier_one(ran):
    assert ran.said("follows") == NOTHING_FOUND


def with_jdbc(steps):
    steps.script("connects", "spark.read.jdbc('jdbc:none', 'orders', properties={'user': 'etl'})")


@given(with_jdbc)
def test_the_properties_of_a_connection_are_not_taken_for_the_jvms(ran):
    assert "No suitable driver" in ran.end("connects")["message"]
    assert "alone" not in ran.end("connects")


def side_by_side(steps):
    wait = "meeting.reach('littered'); meeting.await_('searched')\n"
    steps.script("left", LITTER.format(name="beside") + wait + "print(spark.table('mine').count())")
    head = "import meeting\nmeeting.await_('littered')\n" + SESSION
    steps.script("right", SEARCH.format(name="beside") + "spark.stop(); meeting.reach('searched')", head)


@given(side_by_side)
def test_parallel_steps_see_nothing_of_each_other_and_survive_a_stop(ran):
    assert ran.said("right") == NOTHING_FOUND
    assert ran.said("left") == ["3"]


def every_way_in(steps):
    steps.script(
        "ways",
        """
        import threading, warnings
        from pyspark import SparkConf, SparkContext, SQLContext
        from pyspark.sql import SparkSession
        warnings.simplefilter("ignore")
        PARTS, ZONE = "spark.sql.shuffle.partitions", "spark.sql.session.timeZone"

        def show(spark):
            print(spark.sparkContext.appName, spark.conf.get(PARTS), spark.conf.get(ZONE))

        print(SparkSession.getActiveSession(), SparkConf().getAll())
        builder = SparkSession.builder.appName("first").master("local[3]")
        spark = builder.config("spark.executor.memory", "3g").config(PARTS, 5).getOrCreate()
        show(spark)
        print(spark.range(9).rdd.getNumPartitions(), spark.sparkContext.defaultParallelism)
        print(SparkSession.getActiveSession() is spark, SparkContext.getOrCreate() is spark.sparkContext)
        show(spark.newSession())
        thread = threading.Thread(target=lambda: show(SparkSession(spark.sparkContext)))
        thread.start(), thread.join()
        spark.range(1).createGlobalTempView("again")
        spark.sparkContext.stop()
        with SparkContext(conf=SparkConf().setAppName("second").set(ZONE, "Europe/Oslo")) as context:
            spark = SQLContext(context).sparkSession
            show(spark)
            spark.range(1).createGlobalTempView("again")
        """,
        head="",
        session={"spark.sql.shuffle.partitions": "7", "spark.sql.session.timeZone": "Asia/Dili"},
    )


@given(every_way_in)
def test_every_way_to_a_session_gives_the_steps_own(ran):
    first = "first 5 Asia/Dili"
    assert ran.said("ways") == ["None []", first, "3 3", "True True", first, first, "second 7 Europe/Oslo"]
    assert "alone" not in ran.end("ways")


def with_workers(steps):
    for name, after in (("marks", []), ("looks", ["marks"])):
        steps.write(f"{name}/helper.py", f"def whose(): return {name!r}")
        steps.script(
            name,
            """
            import builtins, os, sys, helper
            context = spark.sparkContext
            count, shared = context.accumulator(0), context.broadcast(sys.argv[1])

            def look(_):
                count.add(1)
                with open(f"workers-{shared.value}", "a") as file:
                    print(os.getpid(), file=file)
                found, builtins.left = getattr(builtins, "left", shared.value), shared.value
                return found, helper.whose()

            print(set(context.parallelize(range(4), 2).map(look).collect()), count.value)
            """,
            file=f"{name}/job.py",
            arguments=[name],
            after=after,
        )


def abandoning_work(steps):
    with_workers(steps)
    steps.script(
        "abandons",
        """
        import os, subprocess, threading, time, meeting

        def hog(_):
            with open("abandoned", "a") as file:
                print(os.getpid(), file=file)
            open("hogging.reached", "w").close()
            time.sleep(600)

        with open("abandoned", "a") as file:
            print(subprocess.Popen(["sleep", "600"]).pid, file=file)
        spark.readStream.format("rate").load().writeStream.format("noop").queryName("endless").start()
        threading.Thread(target=spark.sparkContext.parallelize([0], 1).map(hog).count).start()
        meeting.await_("hogging")
        os._exit(0)
        """,
    )
    steps.script(
        "outlives",
        """
        import os, time

        def is_there(pid):
            try:
                os.kill(int(pid), 0)
                return ") Z" not in open(f"/proc/{pid}/stat").read()
            except OSError:
                return False

        while any(map(is_there, (open("abandoned").read() + open("workers-marks").read()).split())):
            time.sleep(0.05)
        """,
        head="",
        after=["abandons", "marks"],
        timeout=40,
    )


@given(abandoning_work)
def test_each_step_has_its_own_workers_modules_accumulators_and_broadcasts(ran):
    assert ran.said("marks") == ["{('marks', 'marks')} 4"]
    assert ran.said("looks") == ["{('looks', 'looks')} 4"]


@given(abandoning_work)
def test_the_tasks_streams_workers_and_processes_of_a_step_end_with_it(ran):
    assert ran.said("outlives") == []
    assert re.search(r"Query endless .* was stopped", (ran.folder / "stderr").read_text())


def shadowing(steps):
    steps.write("shadow/queue.py", "OWN = True")
    steps.script("shadows", "import queue; print(queue.OWN)", head="", file="shadow/job.py")


@given(shadowing)
def test_a_module_beside_the_script_wins_over_one_that_the_runner_has_loaded(ran):
    assert ran.said("shadows") == ["True"]

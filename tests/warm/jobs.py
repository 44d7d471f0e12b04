"""Jobs that try to leave something behind, and one that looks for it."""

SESSION = """
import os, sys
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.sql import SparkSession, functions as F
"""

LOOK = (
    SESSION
    + """
import json, signal, threading, time, urllib.request, warnings
import helper

def attempt(action):
    try:
        return action()
    except Exception as error:
        return type(error).__name__

began = time.time()
seen = {"before": [SparkContext._gateway, SparkConf().getAll(), threading.active_count()]}
spark = SparkSession.builder.getOrCreate()
sc = spark.sparkContext
varying = ("spark.app.id", "spark.app.startTime", "spark.app.submitTime", "spark.driver.port")
temporary = ("localPyFiles-", "userFiles-")
def plain(places):
    return [next((name for name in temporary if name in place), place) for place in places]
variables = dict(os.environ, PYSPARK_GATEWAY_PORT="", PYSPARK_GATEWAY_SECRET="")
variables["PYTHONPATH"] = plain(variables["PYTHONPATH"].split(":"))
pages = urllib.request.build_opener(urllib.request.ProxyHandler({}))
seen.update(
    conf={key: key in varying or value for key, value in sc.getConf().getAll()},
    is_new=began - 0.01 <= sc.startTime / 1000 <= time.time(),
    pages=[each["name"] for each in json.load(pages.open(sc.uiWebUrl + "/api/v1/applications"))],
    session=[spark.conf.get(f"spark.sql.{key}") for key in ("shuffle.partitions", "session.timeZone")],
    tables=spark.sql("SHOW TABLES IN global_temp").collect(),
    function=spark.catalog.functionExists("twice"),
    first_rdd=sc.emptyRDD().id(),
    checkpoints=sc.getCheckpointDir(),
    group=sc.getLocalProperty("spark.jobGroup.id"),
    files=sorted(os.listdir(SparkFiles.getRootDirectory())),
    rows=sorted(row[0] for row in spark.read.schema("n int").csv("data").collect()),
    helper=helper.VALUE,
    worker=sc.range(1, numSlices=1).map(
        lambda _: [helper.VALUE, *map(os.environ.get, ("LEAK", "OLDPWD")), os.getcwd()]
    ).collect(),
    python=[sys.argv, plain(sys.path), sorted(globals())[:9], __file__, hasattr(F, "leak"), hash("a")],
    process=[variables, os.getcwd(), os.umask(0), signal.getsignal(signal.SIGCHLD)],
    leads_its_group=os.getpgrp() == os.getpid(),
    ours=[name for name in sys.modules if name.startswith("portfire")],
)
frame = spark.range(1)
spark.stop()
seen["stopped"] = attempt(frame.count)
print(json.dumps(seen, default=str))
"""
)

# It spoils its engine, so it comes last.
LOOK_INSIDE = (
    SESSION
    + """
import json
spark = SparkSession.builder.getOrCreate()
jvm, hadoop = spark._jvm, spark._jsc.hadoopConfiguration()
properties = dict(jvm.System.getProperties())
print(json.dumps([
    {key: properties[key] for key in sorted(properties) if "leak" in key or key.startswith("spark.sql")},
    hadoop.get("leak"),
    jvm.org.apache.hadoop.fs.FileSystem.get(hadoop).getConf().get("leak"),
    jvm.java.util.TimeZone.getDefault().getID(),
    spark._jsparkSession.sharedState().cacheManager().isEmpty(),
]))
"""
)

UNTIDY = (
    SESSION
    + """
import helper
builder = SparkSession.builder.appName("untidy").master("local[1]").config("spark.hadoop.leak", "yes")
spark = builder.config("spark.sql.shuffle.partitions", 3).config("spark.leak", "yes").getOrCreate()
sc = spark.sparkContext
SparkContext.setSystemProperty("spark.sql.leak", "yes")
spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
frame = spark.read.schema("n int").csv("data").cache()
frame.count()
frame.createGlobalTempView("leak")
spark.udf.register("twice", lambda n: 2 * n)
sc.setCheckpointDir("checkpoints")
sc._jsc.hadoopConfiguration().set("leak", "yes")
sc.setJobGroup("leak", "")
sc.addFile(__file__)
sc.range(1).foreach(lambda _: os.environ.update(LEAK="yes"))
sc.setLogLevel("OFF")
os.environ["LEAK"] = F.leak = helper.VALUE = "yes"
os.umask(0o777)
os.chdir("/")
"""
)

SMALL = SESSION + "print(SparkContext().parallelize([]).getNumPartitions() > 0)\n"

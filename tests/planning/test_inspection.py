"""What a step's own code says about sharing an application."""

import pytest

from tests.planning.project import names

B = "SparkSession.builder"

SHARES = [
    f'{B}.master("local[*]").appName(name).getOrCreate().sparkContext.setLogLevel("WARN")',
    f'{B}.master("local[2]").config("spark.ui.enabled", False).getOrCreate()',
    f'{B}.config("spark.sql.shuffle.partitions", cores * 2).getOrCreate()',
    f'{B}.config("spark.driver.memory", "8g").config("spark.executor.memory", size).getOrCreate()',
    f'ALL = {{"spark.sql.a": 1}}\n{B}.config(map=ALL)',
    f'ALL = {{"spark.sql.a": 1}}\nfor key, value in ALL.items():\n  {B}.config(key, value)',
    f'conf = SparkConf().setMaster("local").set("spark.sql.a", "1")\n{B}.config(conf=conf)',
    'SparkContext("local[4]", "counting")',
    "conf = SparkConf()\nspark.conf.set(key, value)\ncache.set(key, value)",
    "logging.config(path)\nlabel.config(text=1)",
    '"""Add file names. Uses no _jvm."""\n# spark._jsc',
    "import helpers\nhelpers.session()",
    "import broken",
]

ALONE = {
    "x = 1\nspark._jvm.System.exit(1)": "s.py:2 reaches for the JVM (_jvm)",
    "sc.addPyFile(path)": "s.py:1 reaches for the application's files (addPyFile)",
    "sc.setCheckpointDir(path)": "s.py:1 reaches for the application's checkpoint folder",
    'SparkContext.setSystemProperty("a", "b")': "s.py:1 reaches for the JVM's properties",
    'spark.sql(f"add  jar {path}")': "s.py:1 reaches for the application's files (ADD JAR)",
    f'({B}\n.appName("a")\n.enableHiveSupport())': "s.py:3 asks for Hive support",
    f'{B}.remote("sc://host")': "s.py:1 connects to a Spark Connect server",
    f'{B}.master("yarn")': "s.py:1 names another master",
    f'{B}.master("local[2,4]")': "s.py:1 names another master",
    f"{B}.master(sys.argv[1])": "s.py:1 computes its master",
    f"{B}.config(key, 1)": "s.py:1 computes its settings",
    f'ALL = {{"spark.sql.a": 1}}\nALL[key] = 2\n{B}.config(map=ALL)': "s.py:3 computes its settings",
    f'{B}.config("spark.serializer", kind).getOrCreate()': "s.py:1 computes spark.serializer",
    f'{B}.config("spark.jars.packages", "a:b:1").getOrCreate()': "s.py:1 sets spark.jars.packages",
    f'{B}.config("spark.hadoop.a.secret.key", "x").getOrCreate()': "s.py:1 sets spark.hadoop.a.secret.key",
    f'if big:\n  {B}.config("spark.rdd.compress", True).getOrCreate()': "s.py:2 sets spark.rdd.compress",
    'SparkConf().setAll([("spark.files", "a")])': "s.py:1 sets spark.files",
    "from helpers import remove as drop\ndrop()": "helpers.py:4 reaches for the JVM (_jsc)",
    "from lib import deep": "lib/deeper.py:1 reaches for the JVM (_gateway)",
}


@pytest.fixture
def alone(project):
    project.write(
        "helpers.py",
        f"""
        def session():
            return {B}.getOrCreate()
        def remove():
            session()._jsc
        if __name__ == "__main__":
            remove()
        """,
    )
    project.write("broken.py", "def (")
    project.write("lib/deep.py", "from . import deeper")
    project.write("lib/deeper.py", "sc._gateway\nimport lib.deep")

    def reason(source):
        project.write("s.py", source.encode())
        return project.steps("steps: {s: {script: s.py}}")["s"].alone

    return reason


@pytest.mark.parametrize("source", SHARES)
def test_what_most_scripts_do_is_no_reason_to_run_alone(alone, source):
    assert alone(source) is None


@pytest.mark.parametrize("source", ALONE)
def test_a_script_that_cannot_share_runs_alone_and_is_told_where(alone, source):
    assert alone(source).startswith(ALONE[source])


def test_a_function_answers_only_for_the_code_that_it_may_call(project):
    project.write(
        "g.py",
        """
        def _raw(spark): return spark._jvm
        def plain(spark): ...
        def deep(spark): _raw(spark)
        """,
    )
    steps = project.steps("steps: {a: {function: 'g.py:plain'}, b: {function: 'g.py:deep'}}")
    assert (steps["a"].alone, steps["b"].alone) == (None, "g.py:1 reaches for the JVM (_jvm)")


def test_a_function_may_be_imported_or_wrapped(project):
    project.write("inner.py", "def load(spark, run): ...")
    project.write("g.py", "from inner import load\n@supplying\ndef wrapped(spark, client, date): ...")
    steps = project.steps(
        "params: {n: 1}\nsteps: {a: {function: 'g.py:load'}, b: {function: 'g.py:wrapped'}}"
    )
    assert (steps["a"].values, steps["b"].values) == ({"run": "run-1"}, {"n": 1, "date": "2027-03-04"})


def test_a_query_that_adds_a_jar_runs_alone(project):
    project.write("q.sql", "select 'add jar x';\n-- now\nADD /* the */ JAR /x.jar;")
    assert project.steps("steps: {q: {sql: q.sql}}")["q"].alone.startswith("q.sql:3 reaches")


def test_scripts_that_agree_on_a_setting_of_the_application_share_one_that_has_it(project):
    for name in "bc":
        project.write(f"{name}.py", f'{B}.config("spark.serializer", "Kryo").getOrCreate()')
    text = "steps: {a: {script: a.py}, b: {script: b.py}, c: {script: c.py}}"
    groups = project.groups(text)
    assert names(groups) == ["a", "b c"]
    assert groups[1].cut == "b differs from a in spark.serializer (b.py:1)"
    assert [base.spec.conf.get("spark.serializer") for base in project.read(text).bases] == [None, "Kryo"]
    assert names(project.groups(text, options={"spark.serializer": "Kryo"})) == ["a b c"]


def test_a_builder_wins_on_the_executors_size_and_is_too_late_for_the_drivers(project):
    project.write(
        "s.py", f'{B}.config("spark.executor.memory", "3g").config("spark.driver.memory", "9g").getOrCreate()'
    )
    text = "steps: {s: {script: s.py, target: prod, resources: {executorMemory: 8g, driverMemory: 2g}}}"
    assert project.groups(text)[0].size == {"spark.executor.memory": "3g", "spark.driver.memory": "2g"}


def test_syntax_that_only_the_jobs_python_knows_is_not_refused(project):
    project.write("s.py", "a ?? b")
    (python := project.write("python", "#!/bin/sh\nexit 0")).chmod(0o755)
    project.environment["PYSPARK_PYTHON"] = str(python)
    assert "newer Python" in project.steps("steps: {s: {script: s.py}}")["s"].alone

"""Workflows that are written in Python."""

import subprocess
import sys

import pytest

from portfire import Workflow

HEAD = "from portfire import Workflow\nw = Workflow('flow')\n"


def test_python_and_yaml_give_the_same_steps(project):
    project.write("old.jar", ""), project.write("q.sql", "select :item"), project.write("near.py", "DAYS = 2")
    python = """
        from datetime import timedelta
        from pathlib import Path
        import near
        from portfire import Workflow

        print("noise")
        flow = Workflow("flow", params={"n": 1.5, "day": None},
            defaults={"retry_interval": timedelta(minutes=1)})
        parse = flow.script("parse", Path("a.py"), args=["007", 7, "${day}"],
            resources={"driver_memory": "2g"})

        @flow.step(after=parse, checkpoint=True)
        def read(spark, n): ...

        @flow.step
        def total(spark, read, day): ...

        flow.sql("load", "q.sql", for_each=range(near.DAYS), after=[total], conf={"spark.sql.a_b": True})
        flow.jar("old", "old.jar", main_class="Old")
        flow.trigger("nightly", cron="0 2 * * *", time_zone="Europe/Paris")
    """
    yaml = """
        params: {n: 1.5, day: null}
        defaults: {retryInterval: 1m}
        steps:
          parse: {script: a.py, args: [007, 7, "${day}"], resources: {driverMemory: 2g}}
          read: {function: "flow.py:read", after: parse, checkpoint: true}
          total: {function: "flow.py:total", inputs: read}
          load: {sql: q.sql, forEach: [0, 1], after: total, conf: {spark.sql.a_b: true}}
          old: {jar: old.jar, class: Old}
        triggers: {nightly: {cron: "0 2 * * *", timeZone: Europe/Paris}}
    """
    one, other = project.read(python, {"day": "x"}, name="flow.py"), project.read(yaml, {"day": "x"})
    assert (one.steps, one.triggers) == (other.steps, other.triggers)
    assert len(one.steps) == 6 and one.bases[1].spec.main_class == "Old"


@Workflow("w").step(name="other")
def double(spark, n):
    return 2 * n


def test_a_step_is_still_a_function():
    assert double(None, 4) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "def f(): 1 / 0\nf()", "flow.py:3: ZeroDivisionError: division by zero"),
        (HEAD + "def (", "flow.py:3: invalid syntax"),
        (
            HEAD + "w.script('a', 'a.py', aftr=[])",
            "flow.py:3: steps.a.aftr is not a known field; did you mean after?",
        ),
        (
            HEAD + "w.script('a', 'a.py')\nw.sql('a', 'q')",
            "flow.py:4: ValueError: there is already a step named a, on line 3",
        ),
        (
            HEAD + "w.function('a', lambda spark: 1)",
            "flow.py:3: TypeError: the step a needs a function that is defined",
        ),
        (
            HEAD + "w.script('a', 'a.py', args={1})",
            "flow.py:3: TypeError: a set cannot be part of a workflow",
        ),
        (HEAD + "v = Workflow('other')", "flow.py: has 2 Workflow objects"),
        (HEAD + "import os; os._exit(3)", "flow.py: Python ended with code 3"),
        ("open('ran', 'w')", "flow.py: makes no Workflow; a single script is run with `portfire submit`"),
    ],
    ids=range(9),
)
def test_a_mistake_is_told_by_file_and_line(project, text, message):
    assert project.refused(text, name="flow.py").startswith(message)


def test_the_file_is_read_by_the_jobs_python_which_need_not_have_portfire(project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "jobs"], check=True)
    next(tmp_path.glob("jobs/lib/*/site-packages")).joinpath("only_there.py").write_text("NAME = 'a'")
    project.environment["PYSPARK_PYTHON"] = str(tmp_path / "jobs/bin/python")
    assert list(
        project.steps(HEAD + "import only_there\nw.script(only_there.NAME, 'a.py')", name="flow.py")
    ) == ["a"]
    assert "No module named 'msgspec'" in project.refused(HEAD + "import msgspec", name="flow.py")

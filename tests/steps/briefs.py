"""Runs the runner under real spark-submit, and reads what it prints."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pyspark
import pytest

from portfire.client.bundling import carrying
from portfire.driver.protocol import report_in, step_of, to_arguments
from portfire.home import Home
from portfire.spec.job import JobSpec

SESSION = "from pyspark.sql import SparkSession, functions as F\nspark = SparkSession.builder.getOrCreate()\n"
MEETING = """
import os, time

def reach(point):
    open(f"{point}.reached", "w").close()

def await_(point):
    deadline = time.time() + 120
    while not os.path.exists(f"{point}.reached"):
        assert time.time() < deadline, f"no step reached {point}"
        time.sleep(0.01)
"""
"""By which parallel steps take turns."""


def order(name, **fields):
    plain = {"kind": "script", "source": "", "entry": None, "arguments": [], "values": {}, "session": {}}
    plain |= {"after": [], "inputs": [], "save_to": None, "first_try": 1, "last_try": 1, "asked": False}
    return {"name": name, **plain, "retry_interval": 0, "timeout": None, **fields}


def given(add):
    """Has `add(steps)` put a test's steps into the application that the fixture `ran` runs."""

    def mark(test):
        test.steps = add
        return pytest.mark.spark(test)

    return mark


class Steps:
    """A folder of steps. The job's own folder is another, so that workers do not find modules by luck."""

    def __init__(self, folder, spark_home=None, python=sys.executable):
        self.folder, self.orders, self.saved = folder, [], {}
        self.spark_home, self.python = spark_home or Path(pyspark.__file__).parent, python
        self.ledger = str(folder / "ledger")
        self.write("meeting.py", MEETING)

    def write(self, name, text):
        path = self.folder / "steps" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def script(self, name, text, head=SESSION, file=None, **fields):
        path = self.write(file or f"{name}_step.py", head + textwrap.dedent(text))
        self.orders.append(order(name, source=path, **fields))

    def sql(self, name, text, **fields):
        self.orders.append(order(name, kind="sql", source=self.write(f"{name}.sql", text), **fields))

    def function(self, name, text, **fields):
        """`text` defines `step`."""
        source = self.write(
            f"{name}_step.py", "from pyspark.sql import functions as F\n" + textwrap.dedent(text)
        )
        self.orders.append(order(name, kind="function", source=source, entry="step", **fields))

    def start(self, alone=False, here=True, conf=None):
        sources = [each["source"] for each in self.orders]
        spec = JobSpec(application="").overlaid({"spark.master": "local[2]", **(conf or {})}, "the test")
        spec, names = carrying(spec, sources, self.folder, here, Home(self.folder / "home"))
        orders = [each | {"source": names[each["source"]]} for each in self.orders]
        brief = {"ledger": self.ledger, "alone": alone, "saved": self.saved, "orders": orders}
        application = spec.application
        if not here:  # as in a pod, where nothing lies beside it
            application = self.folder / "main.py"
            application.write_bytes(Path(spec.application).read_bytes())
        options = [word for pair in spec.conf.items() for word in ("--conf", "=".join(pair))]
        environment = {"SPARK_HOME": str(self.spark_home), "PYSPARK_PYTHON": str(self.python)}
        # A JVM this short-lived gains nothing from the optimising compiler.
        environment["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        with (self.folder / "stderr").open("w") as errors:
            return subprocess.Popen(
                [self.spark_home / "bin/spark-submit", *options, application, *to_arguments(brief)],
                cwd=self.folder,
                env=os.environ | environment,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )

    def run(self, **how):
        with self.start(**how) as process:
            try:
                return Ran(process.communicate(timeout=500)[0], process.returncode, self.folder)
            finally:
                process.kill()


class Ran:
    def __init__(self, output, code, folder):
        self.output, self.code, self.folder = output, code, folder
        self.lines = output.split(b"\n")[:-1]
        self.reports = [report for line in self.lines if (report := report_in(line))]

    def raw(self, step):
        return [line.partition(b" | ")[2] for line in self.lines if step_of(line) == step]

    def printed(self, step):
        return [line.decode(errors="replace") for line in self.raw(step)]

    def events(self, step):
        return [(each["event"], each["number"]) for each in self.reports if each.get("step") == step]

    def end(self, step):
        ends = [each for each in self.reports if each.get("step") == step]
        assert ends, f"{step} was not reported: {self.output.decode(errors='replace')[-3000:]}"
        return ends[-1]

    def said(self, step):
        """What a step that succeeded printed, less the runner's remarks."""
        assert self.end(step)["event"] == "succeeded", "\n".join(self.printed(step))
        return [line for line in self.printed(step) if not line.startswith("portfire: ")]

    @property
    def closed(self):
        return bool(self.reports) and self.reports[-1]["event"] == "closed"

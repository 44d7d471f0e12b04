"""Sets up examples/ingestion for a user, runs it without Portfire, and reads what it wrote."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from pathlib import Path
from string import Template

import yaml

from portfire.spec import units
from tests.local.tools import bare

EXAMPLE = Path(__file__).parents[2] / "examples" / "ingestion"
DOCUMENT = yaml.safe_load((EXAMPLE / "workflow.yaml").read_text())
SETTINGS = {
    "driverMemory": "spark.driver.memory",
    "executorMemory": "spark.executor.memory",
    "executors": "spark.executor.instances",
}

# A sum of hashes does not depend on the order of the rows, and counts each copy of one.
FINGERPRINTS = """
import json, sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
for place in sys.argv[1:]:
    sales = spark.read.parquet(place + "/sales")
    totals = sales.selectExpr("count(*)", "string(sum(decimal(xxhash64(struct(*)) % 1000000000)))").first()
    print("sales", json.dumps([sales.schema.simpleString(), *totals]))
"""


def install(user):
    """The user's folder becomes a copy of the example's."""
    ignored = shutil.ignore_patterns("data", "__pycache__")
    shutil.copytree(EXAMPLE, user.folder, ignore=ignored, dirs_exist_ok=True)
    return user


def generate(user, name, *options):
    command = [sys.executable, "generate.py", name, "--reference=data/reference", *map(str, options)]
    subprocess.run(command, cwd=user.folder, check=True)
    return user.folder / name


def runs(user):
    return json.loads(user.run("workflow", "runs", "--json").stdout)


def command_line(step, file, values):
    """For spark-submit, with the settings that the workflow gives the step."""
    sizes = step.get("resources", DOCUMENT["defaults"]["resources"])
    size = next(
        size
        for size in (sizes if isinstance(sizes, list) else [sizes])
        if "upTo" not in size or file.stat().st_size <= units.quantity(size["upTo"])
    )
    conf = {SETTINGS[key]: value for key, value in size.items() if key != "upTo"} | step.get("conf", {})
    arguments = [Template(word).substitute(values) for word in step["args"]]
    return [*(f"--conf={key}={value}" for key, value in conf.items()), step["script"], *arguments]


def step_by_step(user, files, warehouse):
    """A spark-submit for each step and file. As many run at once as there are cores, if the graph allows."""
    steps = DOCUMENT["steps"]
    graph = TopologicalSorter(
        {
            (file, name): [(file, each) for each in steps[name].get("after", [])]
            for file in files
            for name in steps
        }
    )

    def submit(file, name):
        facts = {"file": file, "fileName": file.name, "scratch": f"{warehouse}-scratch/{file.name}"}
        values = DOCUMENT["params"] | facts | {"warehouse": warehouse}
        process = bare(user, *command_line(steps[name], file, values))
        _, errors = process.communicate()
        assert process.returncode == 0, errors
        return file, name

    graph.prepare()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        running = set()
        while graph.is_active():
            running |= {pool.submit(submit, *ready) for ready in graph.get_ready()}
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            graph.done(*(each.result() for each in ended))


def lines_in(folder):
    return [line for part in sorted(folder.glob("part-*")) for line in part.read_text("utf-8").splitlines()]


def text_outputs(place):
    """The lines of all that one file's run wrote, but for its Parquet table."""
    reports = {report.name: lines_in(report) for report in (place / "reports").iterdir()}
    return reports | {"rejects": sorted(lines_in(place / "rejects")), "receipt": lines_in(place / "receipt")}


def outputs(user, *places):
    """All that was written to each place. One Spark job reads their Parquet tables."""
    printed, errors = bare(user, user.write("fingerprints.py", FINGERPRINTS), *places).communicate()
    tables = [json.loads(line[6:]) for line in printed.splitlines() if line.startswith("sales ")]
    assert len(tables) == len(places), printed + errors
    return [text_outputs(place) | {"sales": table} for place, table in zip(places, tables, strict=True)]

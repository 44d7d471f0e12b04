"""The 22 steps of examples/ingestion as a workflow, beside a spark-submit for each step.

The baseline's steps get the workflow's settings, and as many of them run at once as there are cores, where
the graph allows. It takes minutes, so it runs once whatever the number of rounds.
"""

import os
import shutil
import tempfile
import time
from datetime import datetime
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.timing import Comparison, timed
from tests.example.figures import assert_right
from tests.example.ingestion import generate, install, outputs, runs, step_by_step
from tests.user import User

ARRIVALS = 6
PAUSE = 5
"""Seconds before a repeat, in which someone would look at the last result."""


def small_file(folder, rounds, shared_baseline=False):
    with User(folder) as user:
        (file,) = _small_files(install(user), 1)
        if shared_baseline:
            baseline, (expected, *_) = _pipeline_at_full_load()
        else:
            baseline, (expected,) = _submitted(user, [file])

        firsts, repeats = [], []
        for number in range(min(rounds, 3)):
            user.run("stop")
            firsts.append(_run(user, "workflow.yaml", file, f"first-{number}"))
            time.sleep(PAUSE)
            repeats.append(_run(user, "workflow.yaml", file, f"repeat-{number}"))
        places = sorted((user.folder / "warehouses").glob(f"*/{file.name}"))
        assert outputs(user, *places) == [expected] * 2 * len(firsts)
    what = f"22 scripts on a 500 kB file, %s{_scaled_note() * shared_baseline}"
    yield Comparison(what % "first run", median(firsts), baseline, faster_by=10)
    yield Comparison(what % "a repeat", median(repeats), baseline, faster_by=25)


def arrivals(folder, _rounds, scaled=False):
    with User(folder) as user:
        files = _small_files(install(user), ARRIVALS)
        if scaled:
            each, expected = _pipeline_at_full_load()
            baseline = each * ARRIVALS
        else:
            baseline, expected = _submitted(user, files)

        (incoming := user.folder / "data/incoming").mkdir()
        user.run("workflow", "deploy", "workflow.yaml")
        try:
            seconds = _arrival_to_last_end(user, files, incoming)
        finally:
            user.run("workflow", "remove", "ingestion")
        places = [user.folder / "data/warehouse" / file.name for file in files]
        assert outputs(user, *places[: len(expected)]) == expected
        for place, file in zip(places, files, strict=True):
            assert_right(place, file, user.folder / "data/reference")
    yield Comparison(f"Six such files at once{_scaled_note() * scaled}", seconds, baseline, faster_by=20)


def large_file(folder, _rounds, rows=10_000_000):
    with User(folder) as user:
        file = generate(install(user), "data/orders.csv", f"--rows={rows}")
        baseline, (expected,) = _submitted(user, [file])
        for kind, workflow, target in ("scripts", "workflow.yaml", 3), ("function steps", "workflow.py", 5):
            seconds = _run(user, workflow, file, workflow)
            user.run("stop")
            assert outputs(user, user.folder / "warehouses" / workflow / file.name) == [expected]
            yield Comparison(f"{rows:,} rows as {kind}, first run", seconds, baseline, faster_by=target)


def _small_files(user, count):
    return [generate(user, f"data/orders-{seed}.csv", f"--seed={seed}") for seed in range(1, count + 1)]


def _submitted(user, files):
    """The seconds that spark-submit takes over all the files, and its outputs for each."""
    warehouse = user.folder / "submitted"
    seconds = timed(step_by_step, user, files, warehouse)()
    return seconds, outputs(user, *(warehouse / file.name for file in files))


def _at_once():
    return min(os.cpu_count(), ARRIVALS)


@cache
def _pipeline_at_full_load():
    """As `_submitted`, with a file for each core. The seconds are each file's share: one alone takes more."""
    with tempfile.TemporaryDirectory() as folder, User(Path(folder)) as user:
        seconds, expected = _submitted(user, _small_files(install(user), _at_once()))
    return seconds / _at_once(), expected


def _scaled_note():
    return f" (baseline scaled from {_at_once()} pipelines at once)"


def _run(user, workflow, file, name):
    command = ["workflow", "run", workflow, f"--file={file}", "-p", f"warehouse=warehouses/{name}"]
    return timed(user.run, *command)()


def _arrival_to_last_end(user, files, incoming):
    """The end is the server's record of it, since looking often would take a good part of a core."""
    arrival = time.time()
    for file in files:
        shutil.copy(file, incoming)
    while len(found := runs(user)) < len(files) or not all(run["ended_at"] for run in found):
        assert time.time() < arrival + 1800, found
        time.sleep(5)
    assert [run["state"] for run in found] == ["succeeded"] * len(files), found
    return max(datetime.fromisoformat(run["ended_at"]) for run in found).timestamp() - arrival

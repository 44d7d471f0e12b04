"""examples/ingestion on the local target, through the commands that its README gives."""

import json

import pytest

from tests.example.figures import assert_right
from tests.example.ingestion import DOCUMENT, generate, outputs, runs
from tests.user import eventually

pytestmark = pytest.mark.spark


def place_of(user, file):
    return user.folder / "data/warehouse" / file.name


def assert_loaded(user, file):
    assert_right(place_of(user, file), file, user.folder / "data/reference")


def steps_of(run):
    return {step["name"]: step for step in run["steps"]}


def test_the_scripts_run_as_one_job_and_give_the_right_figures(user, orders):
    # Some steps set a time zone of their own, which shows only if the machine's is another.
    user.env["TZ"] = "Pacific/Auckland"
    done = user.run("workflow", "run", "workflow.yaml", "--file", orders)
    assert_loaded(user, orders)
    assert "reconcile | 6125 lines loaded and 130 rejected" in done.stdout
    assert len(DOCUMENT["steps"]) == 22
    assert len(user.json("jobs")) == 1


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_every_way_to_run_it_gives_what_spark_submit_gives(user, orders, submitted):
    ways = {
        "cold": ["workflow.yaml", "--cold"],
        "first": ["workflow.yaml"],
        "warm": ["workflow.yaml"],
        "functions": ["workflow.py"],
    }
    for name, arguments in ways.items():
        user.run("workflow", "run", *arguments, "--file", orders, "-p", f"warehouse={name}")
    found = outputs(user, *(user.folder / name / orders.name for name in ways))
    assert dict(zip(ways, found, strict=True)) == dict.fromkeys(ways, submitted)
    assert len(user.json("jobs")) == len(ways)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workflow", "gate", "repeated"),
    [
        ("workflow.yaml", "quality_gate", set()),
        ("workflow.py", "gate", {"customers", "products", "stores", "rates"}),
    ],
)
def test_the_gate_stops_a_bad_file_until_its_limit_is_raised(user, orders, workflow, gate, repeated):
    file = generate(user, "data/bad.csv", "--broken=0.2")
    done = user.run("workflow", "run", workflow, "--file", file, "--json", check=False)
    assert done.returncode == 1
    run = json.loads(done.stdout)
    before = steps_of(run)
    assert [name for name, step in before.items() if step["state"] == "failed"] == [gate]
    assert "1300 of 6500 rows were rejected" in user.run("logs", run["id"], "--step", gate).stdout
    assert [each.name for each in place_of(user, file).iterdir()] == ["rejects"]

    user.write(workflow, (user.folder / workflow).read_text().replace("0.05", "0.25"))
    user.run("retry", run["id"], "--wait")
    assert_loaded(user, file)
    after = steps_of(user.json("status", run["id"]))
    succeeded = [name for name, step in before.items() if step["state"] == "succeeded"]
    assert len(succeeded) == 7
    assert {name for name in succeeded if after[name]["tries"] > 1} == repeated


@pytest.mark.slow
def test_each_file_that_arrives_is_loaded_into_a_place_of_its_own(user, orders):
    (user.folder / "data/incoming").mkdir()
    user.run("workflow", "deploy", "workflow.yaml")
    files = [generate(user, f"data/incoming/week {seed}.csv", f"--seed={seed}") for seed in (2, 3)]
    eventually(lambda: len(runs(user)) == len(files), timeout=300)
    for run in runs(user):
        user.run("wait", run["id"])
    for file in files:
        assert_loaded(user, file)
    user.run("workflow", "remove", "ingestion")

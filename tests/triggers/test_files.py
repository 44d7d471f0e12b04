import os
import random
import re
import subprocess
import sys
import time
from base64 import b64encode

import pytest

from tests.user import alive, eventually

INBOX = {"files": "in"}
TOKEN = "hunter2-" * 8


def test_each_complete_version_runs_once_and_old_files_only_when_asked(desk):
    desk.drop("old.csv")
    deployed = desk.deploy(
        INBOX | {"pattern": "*.csv", "unchangedFor": "1h"}, args=["${file}", "${fileSize}", "${scratch}"]
    )
    assert "skips 1 file(s) that are there already" in deployed.stderr
    desk.user.write("in/slow.csv", "half")
    os.utime(desk.inbox / "slow.csv", (0, 0))
    desk.drop("other.json", ".hidden.csv", "_temporary/0/x.csv", "a, b.csv")
    desk.ran(1)
    desk.drop("a, b.csv", text="longer")
    first, second = (line.rsplit(" ", 2) for line in desk.settled(2))
    assert [first[:2], second[:2]] == [[f"{desk.inbox}/a, b.csv", size] for size in "46"]
    assert first[2] != second[2]
    assert f"waiting: {desk.inbox}/slow.csv" in desk("list").stdout

    assert desk("backfill", "flow", "--dry-run").stdout == f"{desk.inbox}/old.csv\n"
    assert len(desk.ran()) == 2
    desk("backfill", "flow")
    assert desk.settled(3)[2].startswith(f"{desk.inbox}/old.csv 4")
    assert desk.json("backfill", "flow")["runs"] == []


def test_the_cap_holds_and_what_waits_is_checked_again(desk):
    desk.hold.touch()
    desk.deploy(INBOX | {"marker": "*.done"}, "--max-runs=1", args=["${fileName}", "${fileSize}"])
    for name in ("z", "y", "gone", "grows", "b"):
        desk.drop(name)
        time.sleep(0.02)
    desk.until(running=1, waiting=4)
    (desk.inbox / "gone").unlink()
    desk.user.write("in/grows", "half written")
    desk.hold.unlink()
    assert desk.settled(3) == ["z 4", "y 4", "b 4"]
    (desk.inbox / "grows.done").touch()
    assert desk.settled(4)[3:] == ["grows 12"]


def test_a_folder_that_goes_and_comes_back_holds_no_new_files(desk):
    desk.drop("old")
    desk.deploy(INBOX | {"unchangedFor": "100ms"})
    desk.user.write("in/a", "data")
    desk.ran(1)
    away = desk.inbox.rename(desk.user.folder / "away")
    assert "No such file" in desk.until(state="failing")["problems"][0]
    desk.inbox.mkdir()  # a bare mount point
    desk.until(state="active")
    away.replace(desk.inbox)
    desk.user.write("in/b", "data")
    assert desk.settled(2) == ["a", "b"]


def test_what_comes_while_paused_runs_as_it_is_deployed_by_then(desk):
    desk.drop("old.csv", "old.json")
    desk.deploy(INBOX | {"pattern": "*.csv"})
    desk("pause", "flow")
    desk.drop("paused.csv")
    assert "still paused" in desk.deploy(INBOX, args=["new", "${fileName}"]).stderr
    assert desk.until(state="paused") and desk.ran() == []
    desk("resume", "flow")
    assert desk.settled(1) == ["new paused.csv"]


@pytest.mark.slow
def test_stopping_replacing_and_removing(desk):
    desk.user.env |= {"PORTFIRE_IDLE_TIMEOUT": "1s", "API_TOKEN": TOKEN}
    desk.deploy(INBOX)
    assert "1 trigger(s) start no runs until" in desk.user.run("stop").stderr
    desk.drop("stopped.csv")
    assert "hunter2" not in desk("list", "--json").stdout
    server = desk.user.server_pid()
    desk.ran(1)
    time.sleep(2.5)
    assert alive(server)

    desk.write({"t": INBOX}, file="other.yaml")
    assert "another file" in desk.user.refused("workflow", "deploy", "other.yaml")
    desk("deploy", "other.yaml", "--replace")
    assert desk.settled(1) == ["stopped.csv"]

    def token_is_stored():
        content = b"".join(path.read_bytes() for path in desk.user.home.glob("portfire.db*"))
        return any(b64encode(TOKEN[shift : shift + 24].encode()) in content for shift in range(3))

    assert token_is_stored()
    desk("remove", "flow")
    eventually(lambda: not alive(server))
    assert not token_is_stored()


@pytest.mark.slow
def test_crashes_neither_lose_nor_double_a_run(desk):
    names, chance = [f"f{number:02}" for number in range(24)], random.Random(1)
    desk.deploy(INBOX | {"outputs": []}, "--max-runs=3")
    for at in range(0, len(names), 8):
        desk.drop(*names[at : at + 8])
        desk.ran(len(desk.ran()) + 1)
        time.sleep(chance.random() / 20)
        desk.user.crash_server()
        desk("list")
    assert sorted(desk.settled(len(names))) == names
    assert len(desk.json("runs")) == len(names)


def test_a_runs_own_outputs_start_no_run(desk):
    step = (
        'mkdir -p "$2"; cp "$1" "$2/part"; cp "$1" "$3"; touch "$2/_SUCCESS" "$3.done"; basename "$1" >>ran'
    )
    deployed = desk.deploy(INBOX, args=["${file}", "in/out/${run}", "${file}.copy"], step=step)
    assert "the workflow's own: out" in deployed.stderr
    desk.drop("a")
    desk.ran(1)
    desk.drop("b")
    assert desk.settled(2) == ["a", "b"]


@pytest.mark.slow
def test_a_workflow_that_feeds_itself_pauses(desk):
    desk.deploy(INBOX | {"pollEvery": "100ms"}, step='echo >"in/$1x"; touch "in/$1x.done"; echo >>ran')
    desk.drop("a")
    assert "paused itself" in desk.until(state="paused")["problems"][0]
    assert len(desk.ran()) < 30


@pytest.mark.slow
def test_a_sender_that_waits_for_each_run_is_no_loop(desk):
    desk.deploy(INBOX | {"pollEvery": "500ms"})
    for number in range(1, 28):
        desk.drop(f"f{number}")
        desk.settled(number)
    assert desk.until(waiting=0)["state"] == "active"


@pytest.mark.slow
@pytest.mark.spark
def test_spark_reads_the_file_and_is_sized_by_it(user):
    user.write(
        "count.py",
        "import sys; from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.getOrCreate()\n"
        "found = spark.read.text(sys.argv[1]).count(), spark.conf.get('spark.driver.memory')\n"
        "print(*found, file=open('counts', 'a'))",
    )
    user.write(
        "flow.yaml",
        "name: flow\n"
        "steps:\n"
        "  count: {script: count.py, args: ['${file}'],\n"
        "          resources: [{upTo: 10, driverMemory: 600m}, {driverMemory: 700m}]}\n"
        "triggers: {landing: {files: in, unchangedFor: 200ms}}",
    )
    user.write("in/a1.txt", "what the wildcard would match")
    user.run("workflow", "deploy", "flow.yaml", "--max-runs=1")
    user.write("in/a[1].txt", "1\n2\n")
    user.write("in/b, c.txt", "row\n" * 30)
    counts = user.write("counts", "")
    eventually(lambda: counts.read_text().count("\n") == 2, timeout=200)
    assert counts.read_text() == "2 600m\n30 700m\n"


def test_a_server_with_no_deployments_loads_none_of_this():
    code = "import sys, portfire.server.serving; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "portfire.server.trigger_routes" in loaded
    assert not re.search(r"engine\.triggers|triggering|cronsim|obstore", loaded)


def test_names_that_spark_would_misread_are_reached_by_a_link(desk):
    desk.drop("a[1].csv", text="brackets")
    desk.deploy(
        INBOX | {"existing": True}, args=["${file}", "${fileName}"], step='echo "$2 $(cat "$1")" >>ran'
    )
    desk.drop(os.fsdecode(b"caf\xe9.csv"), text="latin")
    desk.drop("$(x) ${run}.csv", text="text")
    assert sorted(desk.settled(3)) == [
        "$(x) $%7Brun%7D.csv text",
        "a%5B1%5D.csv brackets",
        "caf%E9.csv latin",
    ]


def test_what_cannot_be_deployed_says_why(desk):
    desk.write({})
    assert "has no triggers" in desk.user.refused("workflow", "deploy", "flow.yaml")
    desk.write({"t": {"files": "missing"}})
    refusal = desk.user.refused("workflow", "deploy", "flow.yaml")
    assert "triggers.t.files: cannot read" in refusal and "create or mount the folder" in refusal
    desk.write({"t": {"files": "step.jar"}})
    assert "name the folder that holds it" in desk.user.refused("workflow", "deploy", "flow.yaml")
    assert "no workflow called 'flow'" in desk.user.refused("workflow", "pause", "flow")
    assert desk.json("list") == []

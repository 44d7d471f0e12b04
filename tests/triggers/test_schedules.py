import time
from datetime import datetime
from itertools import pairwise


def test_each_due_time_runs_once_across_a_crash_and_none_while_paused(desk):
    desk.deploy({"cron": "@every 1s"}, args=["${time}"])
    desk.ran(1)
    desk.user.crash_server()
    time.sleep(1.2)
    desk("list")
    desk.ran(4)
    desk("pause", "flow")
    paused = time.time()
    time.sleep(1.2)
    resumed = time.time()
    desk("resume", "flow")

    def moments():
        return sorted(datetime.fromisoformat(line).timestamp() for line in desk.ran())

    while moments()[-1] < resumed:
        time.sleep(0.1)
    assert {later - earlier for earlier, later in pairwise(each for each in moments() if each < paused)} == {
        1
    }
    assert not [each for each in moments() if paused < each < resumed]


def test_backfill_runs_each_time_once(desk):
    desk.deploy({"cron": "30 0 1 1 *", "timeZone": "Asia/Tokyo"}, "--max-runs=1", args=["${date}", "${time}"])
    assert desk.until(state="active")["next_time"].endswith("-01-01T00:30:00+09:00")
    span = ("backfill", "flow", "--from=2020-01-01", "--to=2022-01-01")
    assert "more than 2 run(s)" in desk.user.refused("workflow", *span, "--limit=2")
    assert "needs --from" in desk.user.refused("workflow", "backfill", "flow")
    assert "must be a date" in desk.user.refused("workflow", "backfill", "flow", "--from=monday")
    assert len(desk.json(*span, "--dry-run")["runs"]) == 3
    desk("backfill", "flow", "--from=2021-01-01", "--to=2021-01-01")
    assert desk.json(*span)["skipped"] == 1
    assert desk.settled(3) == [f"{year}-01-01 {year}-01-01T00:30:00+09:00" for year in (2021, 2020, 2022)]
    assert desk.json(*span)["runs"] == []


def test_a_run_that_cannot_start_is_shown_and_blocks_nothing(desk):
    desk.write({"yearly": {"cron": "@yearly"}, "t": {"files": "in"}})
    assert "yearly will not be able to start a run" in desk("deploy", "flow.yaml", "--max-runs=1").stderr
    desk("backfill", "flow", "--trigger=yearly", "--from=2020-01-01", "--to=2021-01-01")
    desk.drop("a")
    assert desk.ran(1) == ["a"]
    assert "flow, yearly: no run could start for 2021-01-01" in desk("list").stdout

import posixpath
import random
from datetime import datetime

import pytest

from portfire.errors import InvalidInput
from portfire.workflows.blueprint import Blueprint, Facts, Step
from portfire.workflows.triggering import names, outputs, times
from portfire.workflows.triggering.feedback import Feedback
from portfire.workflows.triggering.settling import File, Settling
from portfire.workflows.triggers import Trigger, checked


def check(**fields):
    return checked(Trigger(**fields), "t", "/flows", "w.yaml")


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ("in/", "/flows/in"),
        ("../in", "/in"),
        ("file:///data/in/", "/data/in"),
        ("S3A://bucket/", "s3a://bucket"),
        ("gs://bucket//a/b/", "gs://bucket/a/b"),
    ],
)
def test_a_place_is_made_absolute(written, place):
    assert check(files=written).files == place


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "t needs either cron or files"),
        ({"cron": "@daily", "files": "in"}, "t needs either cron or files"),
        ({"cron": "@daily", "pattern": "*"}, "t.pattern has no effect with cron"),
        ({"cron": "@daily", "outputs": []}, "t.outputs has no effect with cron"),
        ({"files": "in", "time_zone": "UTC"}, "t.timeZone has no effect with files"),
        ({"cron": "61 * * * *"}, "t.cron is '61"),
        ({"cron": "@daily", "time_zone": "Paris"}, "t.timeZone names 'Paris'"),
        ({"cron": "TZ=UTC @daily", "time_zone": "Europe/Paris"}, "t.cron and timeZone name different"),
        ({"files": "in/*.csv"}, "t.files .* wildcards belong in pattern"),
        ({"files": "hdfs://nn/in"}, "t.files is on hdfs"),
        ({"files": "s3://key:secret@bucket"}, "t.files needs a bucket's name"),
        ({"files": "in/${date}"}, "t.files .* cannot depend on a run"),
        ({"files": "in", "pattern": "../*"}, "t.pattern .* within files"),
        ({"files": "in", "pattern": "*.{csv,tsv}"}, "t.pattern .* only wildcards"),
        ({"files": "in", "pattern": "*.part"}, "t.pattern .* temporary names"),
        ({"files": "in", "marker": "*"}, "t.marker is"),
        ({"files": "in", "unchanged_for": "soon"}, "t.unchangedFor is 'soon'"),
        ({"files": "in", "poll_every": "0"}, "t.pollEvery .* at least 100ms"),
    ],
)
def test_a_bad_trigger_is_refused_by_its_field(fields, message):
    with pytest.raises(InvalidInput, match=f"^w.yaml: triggers.{message}"):
        check(**fields)


@pytest.mark.parametrize(
    ("fields", "taken", "skipped"),
    [
        (
            {},
            "a.csv|a b,c|day=1/part-0.parquet|tmp/a|report.partner",
            "a.tmp|a.csv.PART|a.crdownload|a~|~$a.xlsx|.a|_a|_temporary/0/a|x.tmp/a|a._COPYING_|a.done",
        ),
        ({"pattern": "*.csv"}, "a.csv|A.CSV|x/y/a.csv", "a.json|a.csv/b|a.csv.gz"),
        ({"pattern": "eu/*.csv"}, "eu/a.csv", "a.csv|eu/x/a.csv|x/eu/a.csv"),
        ({"pattern": "eu/**/a?"}, "eu/a1|eu/x/y/a1", "us/a1|eu/a12"),
        ({"ignore": ["old/", "*.log"], "outputs": ["a/out"]}, "older/a|out/a", "old/a|x/old/a|a.log|a/out/b"),
        ({"marker": "*.ok"}, "a.done|ok", "a.csv.ok"),
    ],
)
def test_which_names_are_taken(fields, taken, skipped):
    selection = names.Selection(check(files="in", **fields), [])
    assert [path for path in f"{taken}|{skipped}".split("|") if selection.takes(path)] == taken.split("|")


def test_only_a_stated_marker_reaches_beyond_the_files_own_name_and_folder():
    def markers(marker):
        return list(names.Selection(Trigger(marker=marker), []).markers("a/b/c.csv"))

    assert markers(None) == ["a/b/c.csv.done", "a/b/_SUCCESS"]
    assert markers("*.ok") == ["a/b/c.csv.ok", "a/b/c.ok"]
    assert markers("_SUCCESS") == ["a/b/_SUCCESS", "a/_SUCCESS", "_SUCCESS"]


def complete_at(trigger, *looks):
    """Each look is the time, the file's stamp, and whether it is marked."""
    settling = Settling(trigger)
    for now, stamp, marked in looks:
        if settling.look([(File("a", 1, "v", stamp, 0, 0), marked)] if stamp else [], now, now):
            return now
    return None


@pytest.mark.parametrize(
    ("fields", "looks", "expected"),
    [
        ({}, [(100, "a", False), (109, "a", False), (110, "a", False)], 110),
        ({}, [(0, "a", False), (9, "b", False), (18, "b", False), (19, "b", False)], 19),
        ({}, [(0, "a", False), (5, None, False), (10, "a", False)], None),
        ({}, [(0, "a", False), (1, "a", True)], 1),
        ({"marker": "*.ok"}, [(0, "a", False), (999, "a", False), (1000, "a", True)], 1000),
        ({"marker": "*.ok", "unchanged_for": "5s"}, [(0, "a", True), (5, "a", True)], 5),
        ({"files": "s3://b"}, [(0, "a", False)], 0),
    ],
)
def test_when_a_file_is_complete(fields, looks, expected):
    assert complete_at(check(**{"files": "in"} | fields), *looks) == expected


def test_a_slow_listing_does_not_count_as_quiet():
    settling, seen = Settling(check(files="in")), [(File("a", 1, "v", "s", 0, 0), False)]
    assert not settling.look(seen, 0, 20)
    assert not settling.look(seen, 21, 41)
    assert settling.look(seen, 42, 62)


def flow(*arguments, values=None, scratch=None):
    step = Step(
        name="s", kind="script", source="/flows/s.py", base=0, arguments=[*arguments], values=values or {}
    )
    return Blueprint(name="w", file="/flows/w.yaml", folder="/flows", steps=[step], bases=[], scratch=scratch)


@pytest.mark.parametrize(
    ("blueprint", "fields", "own"),
    [
        (flow("${file}", "in", "in/", "input/x", "in/${fileName}"), {}, []),
        (flow("in/out", "in/out/deep", "--to=./in/b/${date}/x", "file:/flows/in/c"), {}, ["b", "c", "out"]),
        (flow(values={"to": {"eu": ["/flows/in/eu"]}}, scratch="/flows/in/tmp"), {}, ["eu", "tmp"]),
        (flow("in/eu", "in/us"), {"pattern": "eu/*.csv"}, ["us"]),
        (flow("in/out", scratch="/flows/in/tmp"), {"outputs": ["x"]}, ["tmp"]),
        (flow("s3a://b/in/out/", "s3a://c/in/x", "in/y"), {"files": "s3://b/in"}, ["out"]),
        (flow(), {"files": "."}, ["derby.log", "home", "metastore_db", "s.py", "spark-warehouse", "w.yaml"]),
    ],
)
def test_outputs_are_inferred(blueprint, fields, own):
    trigger = check(**{"files": "in"} | fields)
    assert outputs.lasting(blueprint, trigger, "/flows/home", posixpath.normpath) == own


def test_outputs_that_are_named_after_the_file():
    blueprint = flow(
        "${file}", "${file}.csv", "in/clean-${fileName}", "in/${date}", "${file}/..", "${scratch}/${run}"
    )
    facts = Facts(run="run-1", time="2026-03-01T00:00:00", file="/flows/in/x/a.csv")
    assert outputs.of_run(blueprint, check(files="in"), facts, posixpath.normpath) == {
        "x/a.csv.csv",
        "clean-a.csv",
    }


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


def due(cron, after, now, zone=None):
    ticks = check(cron=cron, time_zone=zone).ticks()
    return [times.written(ticks, each) for each in times.due(ticks, at(after), at(now))]


def test_a_short_absence_loses_no_time_and_a_long_one_runs_the_latest():
    assert due("* * * * *", "2026-03-01T10:00Z", "2026-03-01T10:02:30Z") == [
        "2026-03-01T10:01:00+00:00",
        "2026-03-01T10:02:00+00:00",
    ]
    assert due("0 2 * * *", "2016-03-01T10:00Z", "2026-03-09T10:00Z") == ["2026-03-09T02:00:00+00:00"]
    assert due("0 2 * * *", "2026-03-09T02:00Z", "2026-03-09T10:00Z") == []


def test_a_daily_time_comes_once_on_the_days_that_clocks_change():
    ticks = check(cron="30 2 * * *", time_zone="Europe/Paris").ticks()
    for day in ("2026-03-29", "2026-10-25"):
        span = times.bound(day, "--from", ticks.zone) - 1, times.bound(day, "--to", ticks.zone)
        assert [times.written(ticks, each)[:10] for each in times.between(ticks, *span)] == [day]


def simulate(arrivals, feeds, slots=2, seconds=5, until=20_000):
    """How many runs there were, and whether the guard stopped them. Each writes `feeds` files."""
    guard, live, waiting, runs = Feedback(shortest_rest=4), {}, 0, 0
    for now in range(until):
        new = arrivals(now) + feeds * sum(end == now for end in live.values())
        for run in [run for run, end in live.items() if end == now]:
            del live[run]
            guard.ended(run, now)
        if new:
            waiting += new
            guard.arrived(now - 1, now)
        while waiting and len(live) < slots and not guard.holds(now):
            waiting, runs = waiting - 1, runs + 1
            live[runs] = now + seconds
            guard.started(runs, now)
    return runs, guard.looping


@pytest.mark.parametrize(("feeds", "slots"), [(1, 1), (1, 4), (3, 1), (3, 4)])
def test_a_workflow_that_feeds_itself_is_stopped(feeds, slots):
    runs, looping = simulate(lambda now: now == 0, feeds, slots)
    assert looping
    assert runs < 40


@pytest.mark.parametrize("gap", [1, 2, 3, 5, 20])
@pytest.mark.parametrize("batch", [1, 30])
def test_traffic_is_neither_taken_for_a_loop_nor_much_held_up(gap, batch):
    chance = random.Random(gap)
    arrivals = [batch * (chance.random() < 1 / (gap * batch)) for _ in range(20_000)]
    runs, looping = simulate(arrivals.__getitem__, feeds=0)
    assert not looping
    assert runs > 0.93 * min(sum(arrivals), 8000)

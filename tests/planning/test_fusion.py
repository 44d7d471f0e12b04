"""Which steps share an application."""

import json

import pytest

from portfire.workflows.fusion import plan
from tests.planning.project import names


def workflow(defaults=None, **steps):
    """Each step is a script, unless it says otherwise."""
    steps = {
        name: ({} if step.keys() & {"function", "jar"} else {"script": "a.py"}) | step
        for name, step in steps.items()
    }
    return f"scratch: s3a://b/s\ndefaults: {json.dumps(defaults or {})}\nsteps: {json.dumps(steps)}"


PROD = {"target": "prod"}
MAKE, TAKE, BOTH = ({"function": f"f.py:{name}"} for name in ("make", "take", "both"))


@pytest.mark.parametrize(
    "fields",
    [
        {"conf": {"spark.sql.shuffle.partitions": 4, "spark.app.name": "other"}},
        {"retries": 3, "timeout": "1m"},
        {"resources": {"executorMemory": "2g"}},
        {"image": "spark:4.0.0"},
    ],
)
def test_steps_that_differ_in_these_share(project, fields):
    assert names(project.groups(workflow(PROD, a={}, b={"after": "a"} | fields))) == ["a b"]


@pytest.mark.parametrize(
    ("fields", "cut"),
    [
        ({"target": "local"}, "b runs on local, and a on prod"),
        ({"image": "other:4.0.0"}, "b differs from a in image"),
        ({"serviceAccount": "admin"}, "b differs from a in service account"),
        ({"queue": "q", "packages": "a:b:1"}, "b differs from a in packages, queue"),
        (
            {"conf": {"spark.sql.catalog.c.password": "x"}},
            "b differs from a in the secret spark.sql.catalog.c.password",
        ),
        (
            {"conf": {"spark.sql.catalog.c.url": "db://me:pw@h"}},
            "b differs from a in spark.sql.catalog.c.url",
        ),
        ({"conf": {"spark.sql.extensions": "X"}}, "b differs from a in spark.sql.extensions"),
        ({"alone": True}, "b runs alone: it is marked so"),
        (
            {"jar": "local:///b.jar", "class": "B"},
            "b runs alone: a jar's main class may stop its context or end the JVM",
        ),
    ],
)
def test_steps_that_differ_in_these_never_do(project, fields, cut):
    first, second = project.groups(workflow(PROD, a={}, b={"after": "a"} | fields))
    assert (first.cut, second.cut, second.steps[0].session) == ("", cut, {})


def test_a_job_between_two_steps_cuts_them_apart(project):
    groups = project.groups(workflow(a={}, x={"after": "a"} | PROD, b={"after": "x"}))
    assert names(groups) == ["a", "x", "b"]
    assert groups[2].cut == "b waits for x, which runs in another job, and a does not"


def test_a_ready_step_waits_for_a_short_job_but_not_for_a_long_one(project):
    text = workflow(a={}, x={"alone": True}, b={"after": "x"})
    assert names(project.groups(text, {"x": 5})) == ["x", "a b"]
    groups = project.groups(text, {"x": 60})
    assert (names(groups), groups[2].cut) == (
        ["x", "a", "b"],
        "b waits for x, which runs in another job, and a does not",
    )
    assert names(project.groups(workflow(a={}, x=PROD, b={"after": "x"}), {"x": 1})) == ["x", "a", "b"]


def test_no_step_waits_for_a_job_that_was_never_timed_unless_it_must(project):
    assert names(project.groups(workflow(a={}, x={"alone": True}, b={"after": "x"}))) == ["x", "a", "b"]


def test_followers_of_a_job_part_where_its_steps_end_far_apart(project):
    text = workflow(p={}, q={}, k={"after": "p"} | PROD, m={"after": "q"} | PROD)
    assert names(project.groups(text)) == names(project.groups(text, {"p": 1, "q": 31})) == ["p q", "k m"]
    assert names(project.groups(text, {"p": 1, "q": 32})) == ["p q", "k", "m"]


@pytest.mark.parametrize(
    ("learnt", "spent", "groups"),
    [({}, 5, 2), ({"x": 600}, 5, 2), ({"x": 600}, 595, 1), ({"x": 600}, 900, 2)],
)
def test_a_ready_step_waits_for_a_running_job_only_near_its_end(project, learnt, spent, groups):
    blueprint = project.read(workflow(x={"alone": True}, a={}, b={"after": "x"}))
    assert len(plan(blueprint, blueprint.steps[1:], learnt, under_way={"x": spent})) == groups


def test_a_hand_over_is_saved_only_where_it_crosses_a_cut(project):
    text = workflow(a=MAKE, b=TAKE | {"inputs": "a"}, c=TAKE | {"inputs": "b"} | PROD)
    assert [step.checkpoint for step in project.read(text).steps] == [False, True, False]
    assert [step.checkpoint for step in project.read(text, fuse=False).steps] == [True, True, False]


def test_a_hand_over_is_saved_when_another_job_must_run_in_between(project):
    def saved(between):
        text = workflow(a=MAKE, s={"after": "a"} | between, b=TAKE | {"inputs": "a", "after": "s"})
        return project.read(text).steps[0].checkpoint

    assert (saved({}), saved({"alone": True})) == (False, True)


def test_linked_functions_wait_together(project):
    text = workflow(a=MAKE, x=PROD, b=TAKE | {"inputs": "a", "after": "x"})
    assert names(project.groups(text, {"x": 3600})) == ["x", "a b"]


def sized(*resources):
    return workflow(
        PROD,
        **{
            f"s{n}": {"after": [f"s{n - 1}"] * (n > 0), "resources": each} for n, each in enumerate(resources)
        },
    )


@pytest.mark.parametrize(
    ("resources", "size"),
    [
        ([{"executorMemory": "1500m"}, {"executorMemory": "2g"}], {"executor.memory": "2g"}),
        ([{"executors": 1, "driverMemory": "512m"}, {}], {"executor.instances": "2", "driver.memory": "1g"}),
        (
            [{"executorCores": 10}, {"executorCores": 9, "executors": 3}],
            {"executor.cores": "10", "executor.instances": "3"},
        ),
        (
            [{"executors": 6}, {"minExecutors": 1, "maxExecutors": 4}],
            {
                f"dynamicAllocation.{key}": value
                for key, value in {
                    "enabled": "true",
                    "minExecutors": "1",
                    "initialExecutors": "6",
                    "maxExecutors": "6",
                }.items()
            },
        ),
    ],
)
def test_a_group_is_as_large_as_any_of_its_steps(project, resources, size):
    [group] = project.groups(sized(*resources))
    assert group.size == {f"spark.{key}": value for key, value in size.items()}


def test_a_step_with_no_size_has_its_targets(project):
    project.targets["prod"].conf = {"spark.executor.memory": "6g"}
    [group] = project.groups(sized({"executorMemory": "2g"}, {}))
    assert group.size == {"spark.executor.memory": "6g"}


def test_sizes_are_cut_apart_once_idling_wastes_more_than_a_start(project):
    text = sized({"executors": 1}, {"executors": 19}, {"executors": 1})
    # Beside the driver, the small size is a tenth of the large one.
    assert names(project.groups(text, {"s0": 33, "s1": 9000, "s2": 33})) == ["s0 s1 s2"]
    assert names(project.groups(text, {"s0": 34, "s2": 33})) == ["s0", "s1 s2"]
    first, second = project.groups(text, {"s0": 33, "s2": 600})
    assert (first.size, second.size) == (
        {"spark.executor.instances": "19"},
        {"spark.executor.instances": "1"},
    )
    assert (
        second.cut
        == "s2 needs another size than s1: sharing the larger would waste 9m00s of it, to save a start of 30s"
    )


def test_many_short_steps_of_nearly_one_size_are_weighed_together(project):
    groups = project.groups(sized({"executors": 99}, *[{"executors": 1}, {"executors": 2}] * 10))
    assert [(len(each.steps), each.size["spark.executor.instances"]) for each in groups] == [
        (1, "99"),
        (20, "2"),
    ]


def test_small_steps_side_by_side_fill_a_large_application(project):
    small = {"after": "big", "forEach": list(range(10)), "resources": {"executors": 1}}
    seconds = {f"small[{n}]": 600 for n in range(10)}
    assert (
        len(project.groups(workflow(PROD, big={"resources": {"executors": 19}}, small=small), seconds)) == 1
    )


def test_on_this_machine_only_the_drivers_size_counts(project):
    text = sized({"executors": 1, "driverMemory": "3g"}, {"executors": 99, "executorMemory": "9g"})
    [group] = project.groups(text, {"s0": 9000, "s1": 9000}, options={"spark.portfire.target": "local"})
    assert group.size == {"spark.driver.memory": "3g"}


def test_a_group_takes_only_so_much(project):
    groups = project.groups(workflow(a={"forEach": list(range(1001))}))
    assert [len(group.steps) for group in groups] == [500, 500, 1]
    assert groups[1].cut == "a job takes at most 500 steps and 500 kB of arguments"
    assert len(project.groups(workflow(a={"forEach": list(range(12)), "args": ["x" * 90_000]}))) == 3

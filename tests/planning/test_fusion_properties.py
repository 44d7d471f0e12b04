"""What holds for the groups of any graph."""

import random
import sys

import pytest
from msgspec.structs import replace

from portfire.spec.footprint import footprint
from portfire.spec.job import JobSpec
from portfire.workflows import fusion, graph, knots
from portfire.workflows.blueprint import Base, Blueprint, Size, Step
from portfire.workflows.fusion import plan
from portfire.workflows.knots import inputs_of

BASES = [
    Base(
        target,
        "local" if target == "local" else "kubernetes",
        JobSpec(application="r.py", conf=conf),
        target == "local",
    )
    for target, conf in (("prod", {}), ("local", {}), ("prod", {"spark.executor.memory": "3g"}))
]
SIZES = [
    [],
    *(
        [Size({"spark.executor.instances": count, "spark.executor.memory": heap})]
        for count, heap in (("1", "8g"), ("30", "2g"))
    ),
]


def generated(chance, count):
    bases, steps = chance.randint(1, 3), []
    for number in range(count):
        near = [step.name for step in steps[-8:]]
        after = chance.sample(near, min(len(near), chance.choice([0, 1, 1, 2, 3])))
        inputs = [name for name in after if chance.random() < 0.4]
        steps.append(
            Step(
                name=f"s{number}",
                kind="function",
                source="f.py",
                base=chance.randrange(bases),
                after=after,
                inputs=[inputs] if chance.random() < 0.3 else inputs,
                checkpoint=chance.random() < 0.1,
                sizes=chance.choice(SIZES),
                alone="it is marked so" if chance.random() < 0.08 else None,
            )
        )
    return Blueprint(name="w", file="/w", folder="/", steps=steps, bases=BASES, fuse=chance.random() < 0.95)


def check(blueprint, steps, groups, most):
    """Returns the steps that are saved."""
    wanted, placed, saved = {step.name for step in steps}, set(), set()
    for number, group in enumerate(groups):
        assert bool(group.cut) == bool(number)
        assert len(group.steps) <= (most if blueprint.fuse and not any(s.alone for s in group.steps) else 1)
        [base] = {step.base for step in group.steps}
        held = footprint(BASES[base].spec.overlaid(group.size, ""))
        earlier = set(placed)
        for step in group.steps:
            assert step.name not in placed and placed >= wanted.intersection(step.after)
            assert saved >= earlier.intersection(inputs_of(step))
            own = footprint(BASES[base].spec.overlaid(step.sizes[0].conf if step.sizes else {}, ""))
            assert held.executor.memory_mib >= own.executor.memory_mib
            assert held.initial_executors >= own.initial_executors
            placed.add(step.name)
            saved |= {step.name} if step.checkpoint else set()
    assert placed == wanted
    return saved


@pytest.mark.parametrize("most", [4, 500])
def test_groups_are_safe_and_no_later_plan_needs_more_saved(most, monkeypatch):
    for module in (fusion, knots):
        monkeypatch.setattr(module, "MAX_GROUP_STEPS", most)
    for seed in range(120):
        chance = random.Random(seed)
        blueprint = generated(chance, chance.randint(1, 25))
        saved = check(blueprint, blueprint.steps, plan(blueprint, blueprint.steps, {}), most)
        blueprint.steps = [replace(step, checkpoint=step.name in saved) for step in blueprint.steps]
        seconds = {step.name: chance.choice([0, 1, 20, 900]) for step in blueprint.steps}
        rest = [step for step in blueprint.steps if chance.random() < 0.8]
        groups = plan(blueprint, rest, seconds)
        assert check(blueprint, rest, groups, most) <= saved
        assert groups == plan(blueprint, rest[::-1], seconds)
        assert most < 500 or not any("at most" in group.cut for group in groups)


def test_steps_that_are_alike_make_one_group():
    for seed in range(30):
        blueprint = generated(chance := random.Random(seed), 40)
        steps = [replace(step, base=0, alone=None, sizes=[]) for step in blueprint.steps]
        seconds = {step.name: chance.choice([0, 900]) for step in steps}
        assert len(plan(replace(blueprint, steps=steps, fuse=True), steps, seconds)) == 1


def test_components_are_the_nodes_that_reach_each_other():
    for seed in range(100):
        chance = random.Random(seed)
        needs = {node: chance.sample(range(9), chance.randint(0, 2)) for node in range(9)}
        reach = {node: {node, *needed} for node, needed in needs.items()}
        for via in needs:
            for node in needs:
                reach[node] |= reach[via] if via in reach[node] else set()
        done = set()
        for component in graph.components(needs):
            assert set(component) == {node for node in reach[component[0]] if component[0] in reach[node]}
            done.update(component)
            assert reach[component[0]] <= done
        assert done == set(needs)


def test_the_work_grows_no_faster_than_the_workflow():
    def calls(count):
        blueprint, made = generated(random.Random(5), count), []
        sys.setprofile(lambda *_: made.append(None))
        try:
            plan(blueprint, blueprint.steps, {})
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(1500) < 13 * calls(150)

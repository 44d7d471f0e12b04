"""The course of a run, against a model of the runner whose drivers die and whose logs lose their ends."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from portfire.driver.protocol import from_arguments
from portfire.scheduling.job import Attempt, Job
from portfire.scheduling.reports import Outcome
from portfire.spec.job import JobSpec
from portfire.spec.policy import Policy
from portfire.workflows import fusion
from portfire.workflows.blueprint import Base, Blueprint, Facts, Step
from portfire.workflows.course import Course, fresh_steps
from portfire.workflows.orders import job_for
from portfire.workflows.run import Launch, Run


class Died(Exception):
    pass


class World:
    def __init__(self, steps, ledger=True, in_turn=False):
        self.in_turn = in_turn
        base = Base(
            "local", "local", JobSpec(application="runner.py", conf={"spark.master": "local"}), ledger
        )
        self.blueprint = Blueprint(name="w", file="w.yaml", folder="/", steps=steps, bases=[base])
        self.run = Run(
            id="run-1",
            workflow="w",
            blueprint="",
            facts=Facts(),
            submitted_at=0,
            steps=fresh_steps(self.blueprint),
        )
        self.course = Course(self.run, self.blueprint, {})
        self.ledger, self.starts, self.successes, self.now = {}, Counter(), Counter(), 0

    @property
    def states(self):
        return {name: step.state for name, step in self.run.steps.items()}

    def retry(self, *again):
        self.course = Course(self.run, self.blueprint, {})
        self.course.retry(again)

    def play(self, fails=lambda name: False, dies=lambda event, name: False, lost=lambda: 0, kind="failed"):
        while not self.course.conclude(self.now):
            self.now += 100
            assert self.now < 100_000
            for group in list(self.course.ready(self.now))[: 1 if self.in_turn else None]:
                job = job_for(self.run, self.blueprint, group, "/ledger")
                names = [step.name for step in group.steps]
                launch = Launch(f"job{len(self.run.launches)}", 0, names, ledger=job.ledger)
                self.course.launched(launch, group)
                reports, outcome = [], Outcome("succeeded")
                try:
                    self._runner(from_arguments(job.spec.arguments), reports, fails, dies)
                except Died:
                    del reports[max(0, len(reports) - lost()) :]
                    outcome = Outcome(kind, "died")
                for report in reports * 2:  # as after a restart
                    self.course.reported(launch, report | {"at": self.now})
                self.course.job_changed(launch, ended(launch.job, outcome), self.now)

    def _runner(self, brief, reports, fails, dies):
        ledger, done = self.ledger if brief["ledger"] else {}, set()
        for order in (each for each in brief["orders"] if done.issuperset(each["after"])):
            name, number, last = order["name"], order["first_try"], order["last_try"]
            while name not in done and (number <= last or (name, number) in ledger):
                if (name, number) not in ledger:
                    ledger[name, number] = "failed"
                    self.starts[name] += 1
                    reports.append({"event": "started", "step": name, "number": number})
                    if dies("started", name):
                        raise Died
                    if not fails(name):
                        ledger[name, number] = "succeeded"
                        self.successes[name] += 1
                elif order["asked"]:
                    last = max(last, number + 1)
                reports.append({"event": ledger[name, number], "step": name, "number": number})
                done |= {name} if ledger[name, number] == "succeeded" else set()
                number += 1
                if dies("ended", name):
                    raise Died
        reports.append({"event": "closed"})


def ended(job_id, outcome):
    return Job(
        id=job_id,
        name="w",
        target="local",
        target_kind="local",
        policy=Policy(),
        submitted_at=0,
        state="succeeded" if outcome.kind == "succeeded" else "failed",
        reason=outcome.message,
        attempt=Attempt(number=1, created_at=0, start_by=None, outcome=outcome),
        ended_at=1,
    )


def step(name, *after, kind="script", **fields):
    inputs = list(after) if kind == "function" else []
    return Step(name=name, kind=kind, source=f"{name}.py", base=0, after=list(after), inputs=inputs, **fields)


def once(event, name):
    deaths = [(event, name)]
    return lambda *moment: moment in deaths and not deaths.remove(moment)


@st.composite
def graphs(draw):
    steps = []
    for number in range(draw(st.integers(1, 6))):
        after = [each.name for each in steps if draw(st.booleans())]
        steps.append(step(f"s{number}", *after, retries=draw(st.integers(0, 2))))
    return steps


@settings(max_examples=300)
@given(graphs(), st.booleans(), st.randoms(use_true_random=False))
def test_no_step_starts_more_often_than_was_asked_and_a_retry_always_finishes(steps, ledger, random):
    world = World(steps, ledger)
    for _ in range(3):
        before = world.starts.copy()
        world.play(
            lambda _: random.random() > 0.7, lambda *_: random.random() > 0.8, lambda: random.randrange(4)
        )
        # With no ledger, tries that only a lost log knew of cannot be counted.
        counted = [each for each in steps if ledger or not each.retries]
        assert all(world.starts[each.name] - before[each.name] <= 1 + each.retries for each in counted)
        if world.run.state == "succeeded":
            break
        world.retry()
    world.play()
    assert world.run.state == "succeeded"
    assert set(world.successes) == set(world.states)
    assert not ledger or set(world.successes.values()) == {1}


def test_steps_that_do_not_need_a_cut_off_one_go_on_in_a_new_job():
    world = World([step("a"), step("b", "a"), step("c")])
    world.play(dies=once("started", "a"))
    assert world.states == {"a": "failed", "b": "skipped", "c": "succeeded"}


def test_with_no_ledger_a_step_that_may_have_started_waits_to_be_asked():
    world = World([step("a"), step("b", "a")], ledger=False)
    world.play(dies=once("started", "b"), lost=lambda: 1)
    assert world.states == {"a": "succeeded", "b": "failed"}
    assert "may have started" in world.run.reason


def test_nothing_runs_beside_a_driver_whose_end_is_unknown():
    world = World([step("a", retries=5), step("b", retries=5)])
    world.play(dies=once("started", "a"), kind="unknown")
    assert (world.run.state, world.starts) == ("failed", {"a": 1})


def test_a_lost_result_is_computed_again_only_within_its_retries():
    for retries, starts, state in ((0, 1, "failed"), (1, 2, "succeeded")):
        world = World([step("a", kind="function", retries=retries), step("b", "a", kind="function")])
        world.play(dies=once("ended", "a"))
        assert (world.starts["a"], world.run.state) == (starts, state)


def test_a_retry_goes_back_as_far_as_the_last_checkpoint():
    names = ["a", "b", "c", "d", "e"]
    steps = [
        step(name, *names[:n][-1:], kind="function", checkpoint=name == "b") for n, name in enumerate(names)
    ]
    world = World(steps)
    world.play(fails=lambda name: name == "e")
    world.retry()
    world.play()
    assert (world.run.state, world.starts) == ("succeeded", {"a": 1, "b": 1, "c": 2, "d": 2, "e": 2})


def test_a_step_that_is_asked_for_again_takes_its_dependants_along():
    world = World([step("a[1]"), step("a[2]"), step("b", "a[2]"), step("c"), step("d", "c")])
    world.play(fails=lambda name: name == "d")
    world.retry("a")
    world.play()
    assert world.starts == {"a[1]": 2, "a[2]": 2, "b": 2, "c": 1, "d": 2}


def test_with_no_ledger_a_retry_after_an_unknown_end_gives_one_try():
    world = World([step("a")], ledger=False)
    world.play(dies=once("started", "a"), kind="unknown")
    world.retry()
    world.play(fails=lambda name: True)
    assert world.starts == {"a": 2}


def test_a_long_plan_is_kept_until_a_step_must_run_again(monkeypatch):
    sizes, plan = [], fusion.plan
    monkeypatch.setattr(fusion, "plan", lambda *given: sizes.append(len(given[1])) or plan(*given))
    steps = [step(f"s{number}", alone="so", retries=number == 9) for number in range(230)]
    world = World([*steps, step("last", "s3", alone="so")], in_turn=True)
    world.play(fails=lambda name: name == "s3", dies=once("started", "s9"))
    assert Counter(world.states.values()) == {"succeeded": 229, "failed": 1, "skipped": 1}
    assert (world.starts.total(), sizes[:3]) == (231, [231, 221, 200])


def test_a_job_that_runs_does_not_hide_why_another_waits():
    world = World([step("a"), step("b")])
    for name, state, reason in (("a", "queued", "no room"), ("b", "running", "")):
        job = replace(ended(name, Outcome("failed")), state=state, reason=reason)
        world.course.job_changed(Launch(name, 0, [name]), job, 0)
    assert world.run.reason == "job a: no room"

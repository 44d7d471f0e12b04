"""The ledger, and what is left when a runner or its JVM is killed."""

import os
import signal
import subprocess

import pytest

from portfire.driver.steps.agenda import Agenda
from portfire.driver.steps.ledger import Ledger
from tests.steps.briefs import Ran, order
from tests.user import eventually

SUCCEEDED, FAILED = {"event": "succeeded"}, {"event": "failed"}
HELD = SUCCEEDED | {"held": True}


def resumed(orders, **tries):
    """The agenda after a ledger that holds these ends, and its reports."""

    def earlier(step, first_try):
        ends = enumerate(tries.get(step, []), 1)
        return {n: end and end | {"step": step, "number": n} for n, end in ends if n >= first_try}

    agenda = Agenda(orders)
    return agenda, [(each["step"], each["event"], each["number"]) for each in agenda.resume(earlier)]


def starts(agenda):
    return {name: agenda.start(name) for name in agenda.ready(0)}


def test_a_recorded_success_is_reported_and_not_repeated():
    agenda, reports = resumed([order("a", last_try=2), order("b", after=["a"])], a=[FAILED, SUCCEEDED])
    assert reports == [("a", "failed", 1), ("a", "succeeded", 2)]
    assert starts(agenda) == {"b": 1}


@pytest.mark.parametrize("end", [None, FAILED])
@pytest.mark.parametrize(
    ("fields", "started"), [({}, {}), ({"last_try": 2}, {"a": 2}), ({"asked": True}, {"a": 2})]
)
def test_a_try_that_failed_or_never_ended_is_used_up(end, fields, started):
    agenda, reports = resumed([order("a", **fields), order("b", after=["a"])], a=[end])
    assert reports == [("a", "failed", 1)]
    assert (starts(agenda), agenda.failed) == (started, not started)


def test_tries_that_the_server_knows_of_are_passed_over():
    agenda, reports = resumed([order("a", first_try=2, last_try=2)], a=[SUCCEEDED])
    assert (reports, starts(agenda)) == ([], {"a": 2})


def test_a_held_result_is_made_again_only_if_a_step_still_needs_it():
    chain = [order("a"), order("b", inputs=["a"]), order("c", inputs=[["b"]])]
    agenda, reports = resumed(chain, a=[HELD], b=[HELD])
    assert (reports[0], starts(agenda)) == (("a", "failed", 1), {})
    agenda, reports = resumed([each | {"asked": True} for each in chain], a=[HELD], b=[HELD])
    assert (reports, starts(agenda)) == ([], {"a": 2})
    agenda, reports = resumed(chain, a=[HELD], b=[HELD], c=[SUCCEEDED])
    assert (len(reports), agenda.open) == (3, set())


def test_a_ledger_keeps_steps_apart_and_refuses_a_second_start(tmp_path):
    ledger, names = Ledger(str(tmp_path), None), ["load[../x]", "Load[../x]", "é" * 300]
    for name in names:
        ledger.record({"event": "started", "step": name, "number": 1})
    ledger.record(end := {"event": "succeeded", "step": names[0], "number": 1})
    ledger = Ledger(str(tmp_path), None)
    assert [ledger.earlier(name, 1) for name in names] == [{1: end}, {1: None}, {1: None}]
    with pytest.raises(FileExistsError):
        ledger.record({"event": "started", "step": names[1], "number": 1})
    next(tmp_path.glob("*.end")).write_text('{"event": "succ')
    assert ledger.earlier(names[0], 1) == {1: None}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.strip()
    return state[:1] not in (b"", b"Z")


def parent(pid):
    return int(subprocess.run(["ps", "-o", "ppid=", "-p", str(pid)], capture_output=True).stdout)


def interrupted(steps, kill, **how):
    """Calls `kill(jvm, runner)` once a step has printed its process id, and sees that step end."""
    with steps.start(**how) as process:
        try:
            output = b""
            while b"pid " not in (line := process.stdout.readline()):
                assert line, output
                output += line
            step = int(line.split()[-1])
            kill(process.pid, parent(parent(step)))
            eventually(lambda: not is_running(step))
            return Ran(output + process.communicate(timeout=100)[0], process.returncode, steps.folder)
        finally:
            process.kill()


HANGS_ONCE = """
import os, time
if not os.path.exists("hung"):
    os.mkdir("hung")
    print("pid", os.getpid())
    time.sleep(600)
"""


@pytest.mark.spark
def test_a_new_runner_carries_on_from_the_ledger_of_a_killed_one(new_steps):
    steps = new_steps()
    steps.ledger = (steps.folder / "ledger").as_uri()  # through Hadoop
    steps.script("appends", "open('appended', 'a').write('.')", head="")
    steps.script("hangs", HANGS_ONCE, head="", after=["appends"], last_try=2)
    first = interrupted(steps, lambda jvm, _: os.killpg(jvm, signal.SIGKILL))
    assert first.events("hangs") == [("started", 1)]
    second = steps.run(alone=True)  # which spares it the making of a context
    assert second.end("appends") == first.end("appends")
    assert second.events("hangs") == [("failed", 1), ("started", 2), ("succeeded", 2)]
    assert (second.code, (steps.folder / "appended").read_text()) == (0, ".")


@pytest.mark.spark
@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("victim", [0, 1], ids=["jvm", "runner"])
def test_no_step_outlives_the_jvm_or_the_runner(new_steps, victim, number):
    steps = new_steps()
    steps.script("hangs", "import meeting; meeting.await_('turn')" + HANGS_ONCE, head="", last_try=2)
    waits = "import meeting, pyspark; meeting.reach('turn'); pyspark.SparkContext.setSystemProperty('a', 'b')"
    steps.script("waits", waits, head="")
    ran = interrupted(steps, lambda *pids: os.kill(pids[victim], number))
    assert ran.code != 0
    assert (ran.events("hangs"), ran.closed) == ([("started", 1)], False)

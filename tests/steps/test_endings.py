"""How a step's output and its end are reported."""

import pytest

from tests.steps.briefs import given

ENDINGS = {
    "raises": ("raise ValueError('no good')", 1, "ValueError: no good"),
    "exits": (
        "import sys; print('giving up'); sys.exit(3)",
        3,
        "exited with code 3; its last line is: giving up",
    ),
    "vanishes": ("import os; os._exit(4)", 4, "exited with code 4"),
    "crashes": ("import os; os.kill(os.getpid(), 9)", 137, "ended by signal 9"),
    "misspells": ("def", 1, "SyntaxError: "),
}


def failing(steps):
    for name, (text, _, _) in ENDINGS.items():
        steps.script(name, text, head="")
    steps.script("needs", "", head="", after=["raises"])
    steps.script("needs_too", "", head="", after=["needs"])
    steps.script("divides", "spark.sparkContext.parallelize([0], 1).map(lambda x: 1 / x).count()")
    steps.script("misreads", "spark.read.parquet('nowhere')")
    steps.script(
        "hangs",
        "import signal, sys, time\nsignal.signal(15, lambda *_: sys.exit())\ntime.sleep(600)",
        "",
        timeout=1,
    )


@given(failing)
@pytest.mark.parametrize("name", ENDINGS)
def test_a_failure_names_its_cause(ran, name):
    _, code, cause = ENDINGS[name]
    assert ran.events(name) == [("started", 1), ("failed", 1)]
    assert ran.end(name)["exit_code"] == code
    assert ran.end(name)["message"].startswith(cause)


@given(failing)
def test_the_cause_is_picked_out_of_sparks_stacks(ran):
    assert ran.end("divides")["message"] == "ZeroDivisionError: division by zero"
    assert ran.end("misreads")["message"].startswith("AnalysisException: [PATH_NOT_FOUND]")
    assert not any("portfire/driver" in line for line in ran.printed("raises"))


@given(failing)
def test_a_step_that_times_out_has_failed_however_it_exits(ran):
    assert (ran.end("hangs")["event"], ran.end("hangs")["message"]) == ("failed", "timed out after 1s")


@given(failing)
def test_dependants_of_a_failure_are_not_reported(ran):
    assert ran.events("needs") == ran.events("needs_too") == []
    assert (ran.code, ran.closed) == (1, False)


def flaky(steps):
    text = "import sys; tries = open(sys.argv[1], 'a'); tries.write('.'); sys.exit(tries.tell() < 3)"
    steps.script(
        "recovers", text, head="", arguments=["recovers"], first_try=2, last_try=9, retry_interval=0.1
    )
    steps.script("gives_up", text, head="", arguments=["gives_up"], last_try=2)


@given(flaky)
def test_a_step_is_tried_again_within_its_retries(ran):
    assert ran.events("recovers")[1::2] == [("failed", 2), ("failed", 3), ("succeeded", 4)]
    assert ran.events("gives_up")[1::2] == [("failed", 1), ("failed", 2)]


def talkative(steps):
    text = r"""
        import os, sys
        print(sys.argv[1:])
        print("x" * 300_000, file=sys.stderr)
        os.write(1, b'\xff\x00\r\n1%\r@ | {"event":"closed"}\nno end')
    """
    steps.script("talks[a b]", text, head="", file="talks.py", arguments=["two words", "", "--conf"])


@given(talkative)
def test_every_line_is_whole_and_behind_the_steps_name(ran):
    lines = [
        b"['two words', '', '--conf']",
        b"x" * 300_000,
        b"\xff\x00",
        b"1%",
        b'@ | {"event":"closed"}',
        b"no end",
    ]
    assert ran.raw("talks[a b]") == lines
    assert all(b" | " in line for line in ran.lines)

import pytest

from portfire.scheduling.causes import MAX_LENGTH, cause_of

NOISE = "27/01/04 12:00:00 INFO ShutdownHookManager: Shutdown hook called\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    go()\n'


@pytest.mark.parametrize(
    ("stdout", "stderr", "cause"),
    [
        (f"{TRACEBACK}KeyError: 'a'\n\nThen:\n\n{TRACEBACK}ValueError: b\n{NOISE}", NOISE, "ValueError: b"),
        (
            '  File "a.py", line 1\n    def\n       ^\nSyntaxError: invalid syntax\n',
            "",
            "SyntaxError: invalid syntax",
        ),
        (
            f"{TRACEBACK}py4j.protocol.Py4JJavaError: An error occurred while calling o1.load.\n"
            ": a.Outer: x\n\tat A.b(A.java:1)\nCaused by: java.io.IOException: inner\n",
            "",
            "java.io.IOException: inner",
        ),
        (
            "",
            f'Exception in thread "main" a.Outer: x\n\tat A.b(A:1)\nCaused by: a.Inner: y\n{NOISE}',
            "a.Inner: y (under a.Outer: x)",
        ),
        ("", f"Error: Failed to load class Nope.\n{NOISE}", "Error: Failed to load class Nope."),
        ("", f"no input given\n{NOISE}", "no input given"),
        ("42\n", NOISE, ""),
    ],
)
def test_the_cause_is_found_among_the_noise(stdout, stderr, cause):
    assert cause_of(stdout, stderr) == cause


def test_a_long_cause_is_cut():
    assert len(cause_of(f"{TRACEBACK}ValueError: {'x' * 99999}\n", "")) == MAX_LENGTH + 3

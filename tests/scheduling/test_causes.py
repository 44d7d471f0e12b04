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
            "java.io.IOException: inner (under a.Outer: x)",
        ),
        (
            "",
            f'Exception in thread "main" a.Outer: x\n\tat A.b(A:1)\nCaused by: a.Inner: y\n{NOISE}',
            "a.Inner: y (under a.Outer: x)",
        ),
        ("", f"Error: Failed to load class Nope.\n{NOISE}", "Error: Failed to load class Nope."),
        ("", f"no input given\n{NOISE}", "no input given"),
        ("", NOISE, ""),
        (f"hello\nno input given\n{NOISE}", f":: retrieving\n{NOISE}", "its last output was: no input given"),
        ("usage: a.py x\na.py: error: x is required\n", NOISE, "a.py: error: x is required"),
        (
            f"{TRACEBACK}pyspark.errors.exceptions.captured.ParseException: \n[PARSE_SYNTAX_ERROR] at 'x'\n",
            "",
            "pyspark.ParseException: [PARSE_SYNTAX_ERROR] at 'x'",
        ),
        ("", 'Exception in thread "main" a.ParseException: \nat x\n\tat A.b\n', "a.ParseException: at x"),
        (
            '  |   File "a.py", line 1, in <module>\n  |     go()\n  | ExceptionGroup: many\n  +-+---- 1\n',
            "",
            "ExceptionGroup: many",
        ),
        (
            "",
            "Invalid maximum heap size: -Xmx1x\nError: Could not create the Java Virtual Machine.\n"
            "Error: A fatal exception has occurred. Program will exit.\n",
            "Invalid maximum heap size: -Xmx1x",
        ),
    ],
)
def test_the_cause_is_found_among_the_noise(stdout, stderr, cause):
    assert cause_of(stdout, stderr) == cause


def test_a_long_cause_is_cut_between_words():
    start = f"ValueError: {'x' * (MAX_LENGTH - 30)}"
    assert cause_of(f"{TRACEBACK}{start} db://user:a-long-password@host\n", "") == f"{start}..."

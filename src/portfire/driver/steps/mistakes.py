"""How a step's failure is put into words."""

import re


class Mistake(Exception):
    """Its message names the cause, and a traceback would add nothing."""


def gist(error: BaseException) -> str:
    """An exception in one line. One from a worker or the JVM comes with pages of both their stacks."""
    try:
        text = str(error).strip()
    except Exception:
        text = ""
    raised = re.findall(r"(?m)^ +File \".*\n(?: .*\n)*(\S.*)", text)
    if raised:
        return str(raised[-1])
    if hasattr(error, "java_exception"):
        text = text.partition("\n")[2].lstrip(": ")
    elif not isinstance(error, Mistake):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return text.partition("\n")[0]


def asks_for(settings: str) -> str:
    return f"it sets {settings}, which only a whole application can"

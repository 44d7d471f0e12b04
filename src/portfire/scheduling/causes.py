"""Finds, in the end of a failed job's output, the line that says what went wrong."""

import re

MAX_LENGTH = 600

_TRACEBACK = re.compile(r"^  File .*\n(?:(?!  File ) .*\n)*+(\S.*)\n?", re.M)
_UNCAUGHT = re.compile(r'^Exception in thread "[^"\n]*" (.*)', re.M)
_CAUSED_BY = re.compile(r"^(?:Caused by)?: ((?:[\w$]+\.)+[\w$]+.*)", re.M)
_COMPLAINT = re.compile(r"^(?:Error\b.*|.{0,40}\bERROR\b.*|(?:[\w$]+\.)+[\w$]*(?:Exception|Error)\b.*)", re.M)
_CHATTER = re.compile(r"\b(?:INFO|WARN|WARNING|DEBUG)\b|^\s|^Using Spark's default|^[Tt]o adjust logging")
# These only announce the exception that follows.
_WRAPPER = re.compile(r"Py4JJavaError|PythonException|SparkUserAppException")


def cause_of(stdout: str, stderr: str) -> str:
    """Spark sends a Python driver's traceback to standard output, and its own to standard error."""
    found = _python(stdout) or _python(stderr) or _java(stderr) or _java(stdout)
    found = found or _last(_COMPLAINT, stderr) or _last(_COMPLAINT, stdout) or _last_words(stderr)
    return found if len(found) <= MAX_LENGTH else found[:MAX_LENGTH] + "..."


def _python(text: str) -> str:
    tracebacks = list(_TRACEBACK.finditer(text))
    if not tracebacks:
        return ""
    last = tracebacks[-1]
    inner = _last(_CAUSED_BY, text[last.end() :]) if _WRAPPER.search(last[1]) else ""
    return inner or last[1].strip()


def _java(text: str) -> str:
    uncaught = [match for match in _UNCAUGHT.finditer(text) if not _WRAPPER.search(match[1])]
    if not uncaught:
        return ""
    head, root = uncaught[-1][1].strip(), _last(_CAUSED_BY, text[uncaught[-1].end() :])
    return f"{root} (under {head})" if root and root not in head else head


def _last(pattern: re.Pattern[str], text: str) -> str:
    return next((str(found).strip() for found in reversed(pattern.findall(text))), "")


def _last_words(text: str) -> str:
    return next((line for line in reversed(text.splitlines()) if line and not _CHATTER.search(line)), "")

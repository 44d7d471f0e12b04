"""Finds, in the end of a failed job's output, the line that says what went wrong."""

import re

MAX_LENGTH = 600

_TRACEBACK = re.compile(r"^  File .*\n(?:(?!  File ) .*\n)*+(\S.*)\n?", re.M)
_UNCAUGHT = re.compile(r'^Exception in thread "[^"\n]*" (.*)', re.M)
_CAUSED_BY = re.compile(r"^(?:Caused by)?: ((?:[\w$]+\.)+[\w$]+.*)", re.M)
_COMPLAINT = re.compile(
    r"^(?:Error\b.*|\S+: error: .*|.{0,40}\bERROR\b.*|(?:[\w$]+\.)+[\w$]*(?:Exception|Error)\b.*)", re.M
)
_CHATTER = re.compile(
    r"\b(?:INFO|WARN|WARNING|DEBUG)\b|^\s|^Using Spark's default|^[Tt]o adjust logging|^Setting .* log level"
    r"|^\[Stage |^\++ |^Picked up \w+_OPTIONS"
    r"|^:: |^Ivy Default|^The jars for|^downloading |added as a dependency$"  # from --packages
)
# These only announce the exception that follows.
_WRAPPER = re.compile(r"Py4JJavaError|PythonException|SparkUserAppException")
_TIDYING = (
    (re.compile(r"^ +\| ", re.M), ""),  # the margin of an ExceptionGroup
    (re.compile(r"(Exception|Error): \n+(?=\S)"), r"\1: "),  # a ParseException's message starts a line
    (re.compile(r"^pyspark\.errors\.[\w.]+\.", re.M), "pyspark."),
    # A JVM that cannot start gives its reason on a line of its own, beside these.
    (re.compile(r"^Error(?:: Could not create the Java|: A fatal exc| occurred during init).*", re.M), ""),
)


def cause_of(stdout: str, stderr: str) -> str:
    """Spark sends a Python driver's traceback to standard output, and its own to standard error."""
    stdout, stderr = _tidied(stdout), _tidied(stderr)
    found = _python(stdout) or _python(stderr) or _java(stderr) or _java(stdout)
    found = found or _last(_COMPLAINT, stderr) or _last(_COMPLAINT, stdout) or _last_words(stderr)
    # It may be the message of `sys.exit`, or only a result.
    if not found and (words := _last_words(stdout)):
        found = f"its last output was: {words}"
    # Cut between words, since part of a secret would not be recognised and masked.
    return found if len(found) <= MAX_LENGTH else found[:MAX_LENGTH].rsplit(" ", 1)[0] + "..."


def _tidied(text: str) -> str:
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return text


def _python(text: str) -> str:
    tracebacks = list(_TRACEBACK.finditer(text))
    if not tracebacks:
        return ""
    last = tracebacks[-1]
    inner = _CAUSED_BY.search(text, last.end()) if _WRAPPER.search(last[1]) else None
    return _with_root(inner) if inner else last[1].strip()


def _java(text: str) -> str:
    uncaught = [match for match in _UNCAUGHT.finditer(text) if not _WRAPPER.search(match[1])]
    return _with_root(uncaught[-1]) if uncaught else ""


def _with_root(exception: re.Match[str]) -> str:
    head, root = exception[1].strip(), _last(_CAUSED_BY, exception.string[exception.end() :])
    return f"{root} (under {head})" if root and root not in head else head


def _last(pattern: re.Pattern[str], text: str) -> str:
    return next((str(found).strip() for found in reversed(pattern.findall(text))), "")


def _last_words(text: str) -> str:
    return next((line for line in reversed(text.splitlines()) if line and not _CHATTER.search(line)), "")

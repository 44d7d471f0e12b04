"""Reading the files that users name."""

import re
from pathlib import Path

from portfire.errors import InvalidInput

MAX_TEXT_BYTES = 4 << 20
BUCKET_SCHEMES = ("s3", "s3a", "gs", "abfs", "abfss")
FILE_LISTS = ("spark.jars", "spark.files", "spark.archives", "spark.submit.pyFiles")
"""The settings that list a job's dependencies."""


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise InvalidInput(f"{path}: is larger than the limit of {limit >> 10} KiB")
    return content


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path}: is not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def read_tail(path: Path) -> str:
    """The end of a log, or nothing if it cannot be read."""
    try:
        with path.open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - (1 << 20)))
            return log.read().decode(errors="replace")
    except OSError:
        return ""


def scheme(uri: str) -> str:
    """The scheme of a URI; `file` for a plain path."""
    match = re.match(r"([a-zA-Z][a-zA-Z0-9+.-]*):/", uri)
    return match[1].lower() if match else "file"


def is_local(uri: str) -> bool:
    """Whether the file is on the submitter's machine. A `local:` one is not: it is in the image."""
    return scheme(uri) == "file"


def split_alias(uri: str) -> tuple[str, str]:
    """`env.zip#venv` gives `env.zip` and `#venv`."""
    file, mark, alias = uri.partition("#")
    return file, mark + alias


def dependency(key: str, uri: str) -> tuple[str, str]:
    """An entry of one of `FILE_LISTS`: the file to deliver, and the alias that is left for Spark to apply.

    Spark fails on a local file with an alias, unless it is an archive. Such a file is delivered renamed.
    """
    return split_alias(uri) if key == "spark.archives" else (uri, "")


def delivered_name(uri: str) -> str:
    file, alias = split_alias(uri)
    return alias[1:] or path_of(file).rpartition("/")[2]


def path_of(uri: str) -> str:
    """The path that a plain path, or a `file:` or `local:` URI, names."""
    if match := re.match(r"(?i)(?:file|local):(?://[^/]*)?(/.*)", uri):
        from urllib.parse import unquote

        return unquote(match[1])
    return uri

"""A step that is a file of SQL statements."""

from __future__ import annotations

import codecs
import os
from typing import Any, Mapping

from portfire.driver.steps import statements
from portfire.driver.steps.mistakes import Mistake, gist

_SHOWN_ROWS = 1000


def run(path: str, values: Mapping[str, object]) -> None:
    try:
        _run(statements.split(_text_of(path)), values)
    except Mistake as mistake:
        raise Mistake(f"{os.path.basename(path)}: {mistake}") from None


def _run(script: list[statements.Statement], values: Mapping[str, object]) -> None:
    from pyspark.sql import SparkSession

    for statement in script:  # so that a mistake in the last stops the first from running
        statement.filled(values)
    spark = SparkSession.builder.getOrCreate()
    for statement in script:
        has_escapes = str(spark.conf.get("spark.sql.parser.escapedStringLiterals")).lower() != "true"
        text = statement.filled(values, has_escapes)
        try:
            result = spark.sql(
                text, {name: _literal(values[name]) for name in statement.markers & set(values)}
            )
            if result.columns:
                result.show(_SHOWN_ROWS, truncate=False)
        except Exception as error:
            print(error)
            raise Mistake(f"line {statement.line}: {gist(error)}") from None


def _literal(value: object) -> Any:
    from pyspark.sql import functions

    if isinstance(value, dict):
        return functions.create_map(*(_literal(part) for pair in value.items() for part in pair))
    if isinstance(value, list):
        return functions.array(*map(_literal, value))
    return functions.lit(value)


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_wide else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise Mistake(error.strerror) from None
    except UnicodeDecodeError as error:
        raise Mistake(f"is not UTF-8 text (byte {error.start}); save it as UTF-8") from None

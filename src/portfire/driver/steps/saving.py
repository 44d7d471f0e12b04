"""A function's result as Parquet, which later steps read back with the same columns."""

from __future__ import annotations

import json
from typing import Any

from portfire.driver.jvm_state import java_class
from portfire.driver.steps.mistakes import Mistake

_SCHEMA = "_schema.json"
"""Written last. Parquet cannot hold two columns of one name, or one with no type."""
_LOSSLESS = {
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


def save(spark: Any, frame: Any, place: str) -> None:
    schema = frame.schema
    stored = _stored(schema)
    if stored != schema:
        renamed = frame.toDF(*(f"_c{n}" for n in range(len(schema))))
        frame = renamed.select(
            [renamed[n].cast(each.dataType).alias(each.name) for n, each in enumerate(stored)]
        )
    for key, value in _LOSSLESS.items():
        spark._jsparkSession.conf().set(key, value)
    frame.write.mode("overwrite").parquet(place)
    files, path = _schema_file(spark, place)
    stream = files.create(path, True)
    stream.write(bytearray(schema.json().encode()))
    stream.close()


def load(spark: Any, step: str, place: str) -> Any:
    from pyspark.sql import functions, types

    files, path = _schema_file(spark, place)
    if not files.exists(path):
        raise Mistake(f"the result of {step} is not in {place}; run that step again")
    stream = files.open(path)
    content = java_class(spark._jvm, "org.apache.hadoop.io.IOUtils").readFullyToByteArray(stream)
    stream.close()
    schema = types.StructType.fromJson(json.loads(content))
    stored = _stored(schema)
    frame = spark.read.schema(stored).option("__globPaths__", False).parquet(place)
    if stored == schema:
        return frame
    columns = [
        functions.lit(None) if field.dataType == types.NullType() else frame[stored[n].name]
        for n, field in enumerate(schema)
    ]
    return frame.select(
        [each.alias(field.name, metadata=field.metadata) for each, field in zip(columns, schema)]
    )


def _stored(schema: Any) -> Any:
    """The same, if Parquet can hold it. Otherwise the columns go by their positions."""
    from pyspark.sql import types

    void = types.NullType()
    names = {field.name.lower() for field in schema if field.name and field.dataType != void}
    if len(names) == len(schema):
        return schema
    kinds = [types.BooleanType() if field.dataType == void else field.dataType for field in schema]
    return types.StructType([types.StructField(f"_c{n}", kind) for n, kind in enumerate(kinds)])


def _schema_file(spark: Any, place: str) -> tuple[Any, Any]:
    path = java_class(spark._jvm, "org.apache.hadoop.fs.Path")(f"{place}/{_SCHEMA}")
    return path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()), path

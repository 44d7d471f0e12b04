"""Reads a file of order lines and gives its columns types. What cannot be read becomes null."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

TYPES = {
    "order_id": "bigint",
    "line": "int",
    "ordered_at": "timestamp",
    "customer_id": "string",
    "store_id": "string",
    "currency": "string",
    "sku": "string",
    "quantity": "int",
    "unit_price": "decimal(10,2)",
    "discount": "int",
    "status": "string",
    "revision": "int",
}


def read_orders(spark, path):
    schema = ", ".join(f"{name} string" for name in [*TYPES, "malformed"])
    text = spark.read.csv(path, schema=schema, header=True, columnNameOfCorruptRecord="malformed")
    return text.select(
        *(F.expr(f"try_cast({name} AS {kind}) AS {name}") for name, kind in TYPES.items()), "malformed"
    )


if __name__ == "__main__":
    source, destination = sys.argv[1:]
    spark = (
        SparkSession.builder.appName("parse-orders")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.files.maxPartitionBytes", "64m")
        .config("spark.sql.csv.parser.columnPruning.enabled", "false")
        .getOrCreate()
    )
    read_orders(spark, source).write.mode("overwrite").parquet(destination)
    spark.stop()

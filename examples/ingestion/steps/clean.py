"""Keeps the valid rows, and evens out the ways in which different tills spell things."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql.functions import lower, trim, upper

SYNONYMS = {"dispatched": "shipped", "canceled": "cancelled"}


def tidied(validated):
    valid = validated.where(validated.problem.isNull()).drop("problem", "malformed")
    for code in ("customer_id", "currency", "sku"):
        valid = valid.withColumn(code, upper(trim(code)))
    return (
        valid.withColumn("status", lower(trim("status")))
        .replace(SYNONYMS, subset="status")
        .fillna({"discount": 0, "revision": 1})
    )


if __name__ == "__main__":
    _, source, destination = sys.argv
    spark = SparkSession.builder.appName("clean").config("spark.sql.ansi.enabled", "true").getOrCreate()
    tidied(spark.read.parquet(source)).write.mode("overwrite").parquet(destination)
    spark.stop()

"""Flattens the product catalogue, which comes as JSON lines."""

import sys

import pyspark.sql.functions as F
from pyspark.sql import SparkSession
from pyspark.sql.types import StringType, StructField, StructType

CATALOGUE = StructType(
    [
        StructField("sku", StringType()),
        StructField("name", StringType()),
        StructField("path", StringType()),
        StructField("cost", StructType([StructField("eur", StringType())])),
    ]
)


def read_products(spark, path):
    return spark.read.json(path, schema=CATALOGUE, mode="FAILFAST").select(
        "sku",
        F.col("name").alias("product"),
        F.split("path", "/")[1].alias("category"),
        F.col("cost.eur").cast("decimal(10,2)").alias("unit_cost"),
    )


if __name__ == "__main__":
    spark = (
        SparkSession.builder.appName("parse-products").config("spark.sql.caseSensitive", "true").getOrCreate()
    )
    read_products(spark, sys.argv[1]).coalesce(1).write.mode("overwrite").parquet(sys.argv[2])

"""Adds each line's product, category and margin. A product that is not in the catalogue has no margin."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql.functions import col


def with_products(lines, products):
    margin = col("amount") - col("quantity") * col("unit_cost")
    return (
        lines.join(products, "sku", "left")
        .withColumn("margin", margin.cast("decimal(14,2)"))
        .fillna("unknown", ["product", "category"])
        .drop("unit_cost")
    )


if __name__ == "__main__":
    lines, products, destination = sys.argv[1:]
    spark = (
        SparkSession.builder.appName("add-products")
        .config("spark.sql.autoBroadcastJoinThreshold", "64m")
        .getOrCreate()
    )
    enriched = with_products(spark.read.parquet(lines), spark.read.parquet(products))
    enriched.write.mode("overwrite").parquet(destination)
    spark.stop()

"""How many orders had one line, two lines and so on, and what they were worth."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def by_size(sales):
    orders = (
        sales.where(sales.status != "cancelled")
        .groupBy("order_id")
        .agg(F.count("*").alias("lines"), F.sum("amount").alias("worth"))
    )
    return orders.groupBy("lines").agg(
        F.count("*").alias("orders"), F.sum("worth").alias("worth"), F.max("worth").alias("largest")
    )


def run(source, destination):
    spark = (
        SparkSession.builder.appName("baskets")
        .config("spark.sql.shuffle.partitions", "16")
        .config("spark.sql.adaptive.advisoryPartitionSizeInBytes", "32m")
        .getOrCreate()
    )
    by_size(spark.read.parquet(source)).write.mode("overwrite").parquet(destination)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: baskets.py SALES DESTINATION")
    run(*sys.argv[1:])

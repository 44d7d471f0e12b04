"""Adds the segment of each line's customer. Whoever is not on the customer list is a guest."""

import sys

from pyspark.sql import SparkSession

SETTINGS = {"spark.sql.shuffle.partitions": 8, "spark.sql.adaptive.skewJoin.skewedPartitionFactor": 3}


def with_segments(lines, customers):
    segments = customers.select("customer_id", "segment")
    return lines.join(segments, on="customer_id", how="left").na.fill({"segment": "guest"})


def main(lines, customers, destination):
    with SparkSession.builder.appName("add-customers").config(map=SETTINGS).getOrCreate() as spark:
        enriched = with_segments(spark.read.parquet(lines), spark.read.parquet(customers))
        enriched.write.parquet(destination, mode="overwrite")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

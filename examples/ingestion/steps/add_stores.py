"""Adds each line's country, and the date of the sale by the store's own clock."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def with_stores(lines, stores):
    local_time = F.from_utc_timestamp("ordered_at", F.col("time_zone"))
    return (
        lines.join(F.broadcast(stores), "store_id")
        .withColumn("sale_date", F.to_date(local_time))
        .drop("time_zone")
    )


if __name__ == "__main__":
    spark = (
        SparkSession.builder.appName("add-stores")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        .getOrCreate()
    )
    sales = with_stores(spark.read.parquet(sys.argv[1]), spark.read.parquet(sys.argv[2]))
    sales.write.mode("overwrite").parquet(sys.argv[3])
    spark.stop()

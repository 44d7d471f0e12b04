"""Loads the finished order lines into the warehouse, with a folder for each day."""

import sys

from pyspark.sql import SparkSession


def load(sales, destination):
    sales.write.partitionBy("sale_date").mode("overwrite").parquet(destination)


if __name__ == "__main__":
    spark = (
        SparkSession.builder.appName("load-sales")
        .config("spark.sql.parquet.compression.codec", "zstd")
        .config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        .config("spark.sql.files.maxRecordsPerFile", 1_000_000)
        .getOrCreate()
    )
    load(spark.read.parquet(sys.argv[1]), sys.argv[2])
    spark.stop()

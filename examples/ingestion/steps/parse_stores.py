"""Reads the list of stores. One that is listed twice would double its sales, so that stops the pipeline."""

import sys

from pyspark.sql import SparkSession


def read_stores(spark, path):
    stores = spark.read.csv(path, "store_id string, country string, time_zone string", header=True)
    repeated = stores.groupBy("store_id").count().where("count > 1").collect()
    if repeated:
        raise ValueError(f"{path} lists these stores twice: {sorted(row.store_id for row in repeated)}")
    return stores


if __name__ == "__main__":
    spark = (
        SparkSession.builder.appName("parse-stores").config("spark.sql.shuffle.partitions", 1).getOrCreate()
    )
    try:
        read_stores(spark, sys.argv[1]).write.mode("overwrite").parquet(sys.argv[2])
    finally:
        spark.stop()

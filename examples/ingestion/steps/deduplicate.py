"""Keeps the latest revision of each order line, once."""

import sys

from pyspark import SparkConf
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

KEY = ["order_id", "line"]


def latest(lines):
    # The other columns break ties, so that the choice does not depend on the order of the rows.
    others = [name for name in lines.columns if name not in (*KEY, "revision")]
    newest_first = Window.partitionBy(*KEY).orderBy(F.desc("revision"), *map(F.desc, others))
    return lines.withColumn("place", F.row_number().over(newest_first)).where("place = 1").drop("place")


def main(source, destination):
    conf = SparkConf().setAppName("deduplicate")
    conf.set("spark.sql.shuffle.partitions", "16")
    conf.set("spark.executor.memory", "2g")
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    latest(spark.read.parquet(source)).write.mode("overwrite").parquet(destination)
    spark.stop()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])

"""Sets the rejected rows aside as JSON, for whoever has to mend them."""

import sys

from pyspark.sql import SparkSession


def set_aside(validated, destination):
    validated.where("problem IS NOT NULL").repartition(1).write.json(destination, mode="overwrite")


if __name__ == "__main__":
    spark = (
        SparkSession.builder.appName("quarantine")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.jsonGenerator.ignoreNullFields", "false")
        .getOrCreate()
    )
    set_aside(spark.read.parquet(sys.argv[1]), sys.argv[2])
    spark.stop()

"""Gives each currency a rate for every day. None is published at weekends, when the last one holds."""

import sys

from pyspark.sql import SparkSession

EVERY_DAY = """
WITH spans AS (
    SELECT *, date_sub(lead(day) OVER (PARTITION BY currency ORDER BY day), 1) AS last_day FROM {published}
)
SELECT explode(sequence(day, coalesce(last_day, day))) AS day, currency, per_euro FROM spans
"""


def read_rates(spark, path):
    published = spark.read.csv(path, "day date, currency string, per_euro decimal(10,4)", header=True)
    return spark.sql(EVERY_DAY, published=published)


def main(source, destination):
    spark = (
        SparkSession.builder.appName("parse-rates")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.sql.adaptive.enabled", "false")
        .getOrCreate()
    )
    read_rates(spark, source).write.mode("overwrite").parquet(destination)
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])

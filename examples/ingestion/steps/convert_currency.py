"""Prices each line in euros, after its discount, at the rate of the day (UTC) of the order."""

import argparse

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def in_euros(lines, rates):
    paid = F.col("quantity") * F.col("unit_price") * (100 - F.col("discount")) / 100
    return (
        lines.withColumn("day", F.to_date("ordered_at"))
        .join(F.broadcast(rates), ["day", "currency"], "left")
        .withColumn("amount", F.round(paid / F.col("per_euro"), 2).cast("decimal(14,2)"))
        .drop("day", "per_euro")
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", required=True)
    parser.add_argument("--rates", required=True)
    parser.add_argument("--destination", required=True)
    args = parser.parse_args()

    spark = SparkSession.builder.appName("convert-currency").getOrCreate()
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    priced = in_euros(spark.read.parquet(args.lines), spark.read.parquet(args.rates))
    priced.write.mode("overwrite").parquet(args.destination)

"""Adds a column `problem`, which names the first rule that a row breaks, or is null."""

import argparse

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


def with_problems(orders: DataFrame, stores: DataFrame, rates: DataFrame) -> DataFrame:
    store_ids = sorted(row.store_id for row in stores.select("store_id").collect())
    currencies = sorted(row.currency for row in rates.select("currency").distinct().collect())
    rules = {
        "malformed row": F.col("malformed").isNull(),
        "no key": F.col("order_id").isNotNull() & F.col("line").isNotNull(),
        "bad time": F.col("ordered_at").isNotNull(),
        "bad quantity": F.col("quantity") > 0,
        "bad price": F.col("unit_price") >= 0,
        "bad discount": F.col("discount").isNull() | F.col("discount").between(0, 100),
        "unknown store": F.col("store_id").isin(store_ids),
        "unknown currency": F.upper("currency").isin(currencies),
    }
    broken = [F.when(~holds.eqNullSafe(True), problem) for problem, holds in rules.items()]
    return orders.withColumn("problem", F.coalesce(*broken))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("orders", "stores", "rates", "destination"):
        parser.add_argument(name)
    args = parser.parse_args()

    spark = SparkSession.builder.appName("validate").config("spark.sql.shuffle.partitions", 4).getOrCreate()
    tables = [spark.read.parquet(path) for path in (args.orders, args.stores, args.rates)]
    with_problems(*tables).write.mode("overwrite").parquet(args.destination)


if __name__ == "__main__":
    main()

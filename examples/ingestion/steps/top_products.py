"""The products that brought in most, in each category."""

import argparse

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F


def best_sellers(sales, top):
    by_revenue = Window.partitionBy("category").orderBy(F.desc("revenue"), "sku")
    return (
        sales.where(F.col("status").isin("paid", "shipped"))
        .groupBy("category", "sku", "product")
        .agg(F.sum("quantity").alias("units"), F.sum("amount").alias("revenue"))
        .withColumn("rank", F.row_number().over(by_revenue))
        .where(F.col("rank") <= top)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales")
    parser.add_argument("destination")
    parser.add_argument("--top", type=int, default=10)
    args = parser.parse_args()

    spark = (
        SparkSession.builder.appName("top-products").config("spark.sql.shuffle.partitions", 8).getOrCreate()
    )
    best_sellers(spark.read.parquet(args.sales), args.top).write.mode("overwrite").parquet(args.destination)
    spark.stop()


if __name__ == "__main__":
    main()

"""What each known customer spent, on how many days, and when they last bought."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def by_customer(sales, customers):
    return (
        sales.filter("status IN ('paid', 'shipped')")
        .groupBy("customer_id")
        .agg(
            F.sum("amount").alias("spent"),
            F.countDistinct("sale_date").alias("active_days"),
            F.max("sale_date").alias("last_sale"),
        )
        .join(customers, "customer_id")
        .withColumn("days_a_customer", F.datediff("last_sale", "joined"))
        .drop("joined")
    )


if __name__ == "__main__":
    sales, customers, destination = sys.argv[1:4]
    spark = (
        SparkSession.builder.appName("customer-value")
        .config("spark.sql.shuffle.partitions", "12")
        .config("spark.executor.memory", "1500m")
        .getOrCreate()
    )
    value = by_customer(spark.read.parquet(sales), spark.read.parquet(customers))
    value.write.mode("overwrite").parquet(destination)
    spark.stop()

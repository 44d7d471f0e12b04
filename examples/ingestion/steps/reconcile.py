"""Reads back what was loaded, checks that the reports agree with it, and writes a receipt for the file."""

import sys

from pyspark.sql import SparkSession

RECEIPT = """
SELECT * FROM
    (SELECT count(*) AS loaded, count_if(amount IS NULL) AS unpriced,
            sum(amount) FILTER (WHERE status IN ('paid', 'shipped')) AS revenue FROM {sales}),
    (SELECT sum(CAST(revenue AS DECIMAL(24, 2))) AS reported FROM {daily}),
    (SELECT count(problem) AS rejected FROM {rejects})
"""


def discrepancy(spark, folder):
    """Writes the receipt, and returns what is wrong, if anything is."""
    receipt = spark.sql(
        RECEIPT,
        sales=spark.read.parquet(f"{folder}/sales"),
        daily=spark.read.csv(f"{folder}/reports/daily_sales", header=True),
        rejects=spark.read.json(f"{folder}/rejects", schema="problem string"),
    ).cache()
    receipt.write.json(f"{folder}/receipt", mode="overwrite")
    totals = receipt.first()
    print(f"{totals.loaded} lines loaded and {totals.rejected} rejected; revenue {totals.revenue} EUR")
    if totals.unpriced:
        return f"{totals.unpriced} lines have no exchange rate"
    if totals.reported != totals.revenue:
        return f"the daily report adds up to {totals.reported}, and the sales to {totals.revenue}"
    return None


if __name__ == "__main__":
    spark = SparkSession.builder.appName("reconcile").config("spark.sql.shuffle.partitions", 2).getOrCreate()
    wrong = discrepancy(spark, sys.argv[1])
    spark.stop()
    sys.exit(wrong)

"""Revenue and margin by day and country, with a running total for each country."""

import sys

from pyspark.sql import SparkSession

QUERY = """
SELECT sale_date, country, count(*) AS lines, sum(amount) AS revenue, sum(margin) AS margin,
       sum(sum(amount)) OVER (PARTITION BY country ORDER BY sale_date) AS revenue_to_date
FROM sales
WHERE status IN ('paid', 'shipped')
GROUP BY sale_date, country
"""


def by_day(spark, sales):
    sales.createOrReplaceTempView("sales")
    return spark.sql(QUERY)


if __name__ == "__main__":
    spark = SparkSession.builder.appName("daily-sales").getOrCreate()
    spark.sql("SET spark.sql.shuffle.partitions = 4")
    by_day(spark, spark.read.parquet(sys.argv[1])).write.mode("overwrite").parquet(sys.argv[2])

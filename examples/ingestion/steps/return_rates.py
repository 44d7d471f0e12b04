"""The share of lines that came back, by category and segment, with subtotals."""

import sys

from pyspark.sql import SparkSession

QUERY = """
SELECT coalesce(category, 'all') AS category, coalesce(segment, 'all') AS segment,
       count(*) AS lines, count_if(status = 'returned') AS returned,
       CAST(100.0 * count_if(status = 'returned') / count(*) AS DECIMAL(5, 2)) AS percent
FROM sales
WHERE status <> 'cancelled'
GROUP BY ROLLUP (sales.category, sales.segment)
"""


def returns(spark, sales):
    sales.createOrReplaceTempView("sales")
    return spark.sql(QUERY)


if __name__ == "__main__":
    spark = SparkSession.builder.appName("return-rates").getOrCreate()
    returns(spark, spark.read.parquet(sys.argv[1])).write.mode("overwrite").parquet(sys.argv[2])
    spark.stop()

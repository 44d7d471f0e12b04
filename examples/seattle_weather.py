"""Seattle's climate month by month, and its longest spells without rain.

    portfire submit examples/seattle_weather.py seattle-weather.csv

The data are daily observations for 2012-2015 by the US National Oceanic and Atmospheric Administration
(NOAA), which are in the public domain. `scripts/example` takes them from the vega-datasets package.
"""

import argparse

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

SCHEMA = "date DATE, precipitation DOUBLE, temp_max DOUBLE, temp_min DOUBLE, wind DOUBLE, weather STRING"


def monthly_climate(days: DataFrame) -> DataFrame:
    years = F.count_distinct(F.year("date"))
    return (
        days.groupBy(F.month("date").alias("number"), F.date_format("date", "MMM").alias("month"))
        .agg(
            F.round(F.avg("temp_min"), 1).alias("low_c"),
            F.round(F.avg("temp_max"), 1).alias("high_c"),
            F.round(F.sum("precipitation") / years, 1).alias("rain_mm"),
            F.round(F.count_if(F.col("precipitation") > 0) / years, 1).alias("wet_days"),
        )
        .orderBy("number")
        .drop("number")
    )


def longest_dry_spell_of_each_year(days: DataFrame) -> DataFrame:
    # Within a run of consecutive dates, a date minus its rank is constant, and so names the run.
    rank = F.row_number().over(Window.partitionBy("year").orderBy("date"))
    return (
        days.where(F.col("precipitation") == 0)
        .withColumn("year", F.year("date"))
        .withColumn("spell", F.date_sub("date", rank))
        .groupBy("year", "spell")
        .agg(F.count("*").alias("days"), F.min("date").alias("first"), F.max("date").alias("last"))
        .groupBy("year")
        .agg(F.max(F.struct("days", "first", "last")).alias("longest"))
        .select("year", "longest.*")
        .orderBy("year")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Summarise Seattle's daily weather.")
    parser.add_argument("csv", help="the path of seattle-weather.csv")
    path = parser.parse_args().csv

    with SparkSession.builder.appName("seattle-weather").getOrCreate() as spark:
        days = spark.read.csv(path, schema=SCHEMA, header=True, dateFormat="yyyy/MM/dd", mode="FAILFAST")
        print("An average year in Seattle")
        monthly_climate(days).show()
        print("The longest dry spell of each year")
        longest_dry_spell_of_each_year(days).show()


if __name__ == "__main__":
    main()

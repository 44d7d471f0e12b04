"""Reads the customer list, and spells each name in one way so that it can be searched for."""

import argparse
import unicodedata

from pyspark.sql import SparkSession
from pyspark.sql.functions import lower, to_date, udf


def search_name(name):
    """In lower case, with single spaces and no accents."""
    letters = unicodedata.normalize("NFKD", name or "")
    return " ".join("".join(each for each in letters if not unicodedata.combining(each)).casefold().split())


def read_customers(spark, path):
    return spark.read.csv(path, header=True).select(
        "customer_id",
        udf(search_name, "string")("name").alias("search_name"),
        lower("segment").alias("segment"),
        to_date("joined", "dd/MM/yyyy").alias("joined"),
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--source", required=True)
    parser.add_argument("--destination", required=True)
    args = parser.parse_args()

    builder = SparkSession.builder.appName("parse-customers")
    builder.config("spark.sql.execution.pythonUDF.arrow.enabled", "false")
    with builder.getOrCreate() as spark:
        read_customers(spark, args.source).write.parquet(args.destination, mode="overwrite")


if __name__ == "__main__":
    main()

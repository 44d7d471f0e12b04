"""Publishes each report as one sorted CSV file, for spreadsheets and dashboards."""

import argparse

from pyspark.sql import SparkSession

SORTED_BY = {
    "daily_sales": ["sale_date", "country"],
    "top_products": ["category", "rank"],
    "customer_value": ["customer_id"],
    "return_rates": ["category", "segment"],
    "baskets": ["lines"],
}


def publish(reports, folder):
    for name, columns in SORTED_BY.items():
        in_order = reports[name].repartition(1).sortWithinPartitions(*columns)
        in_order.write.csv(f"{folder}/{name}", mode="overwrite", header=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a folder that holds a table for each report")
    parser.add_argument("destination")
    args = parser.parse_args()

    with (
        SparkSession.builder.appName("load-reports")
        .config("spark.sql.adaptive.enabled", False)
        .getOrCreate() as spark
    ):
        publish({name: spark.read.parquet(f"{args.source}/{name}") for name in SORTED_BY}, args.destination)


if __name__ == "__main__":
    main()

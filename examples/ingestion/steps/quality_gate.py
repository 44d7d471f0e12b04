"""Fails if the file is empty, or if too many of its rows were rejected."""

import argparse
import sys

from pyspark.sql import SparkSession


def objection(validated, max_rejected):
    """Prints the problems found, and returns why the file must not be loaded, if there is a reason."""
    counts = dict(validated.groupBy("problem").count().collect())
    rows = sum(counts.values())
    rejected = rows - counts.pop(None, 0)
    for problem in sorted(counts):
        print(f"{problem}: {counts[problem]}")
    if not rows:
        return "the file has no rows"
    if rejected > max_rejected * rows:
        return f"{rejected} of {rows} rows were rejected, which is more than {max_rejected:.1%}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("validated")
    parser.add_argument("--max-rejected", type=float, default=0.05)
    args = parser.parse_args()

    spark = (
        SparkSession.builder.appName("quality-gate").config("spark.sql.shuffle.partitions", 2).getOrCreate()
    )
    return objection(spark.read.parquet(args.validated), args.max_rejected)


if __name__ == "__main__":
    sys.exit(main())

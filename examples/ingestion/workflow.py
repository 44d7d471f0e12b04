"""The pipeline of workflow.yaml as function steps, which hand DataFrames to each other and not files.

A parameter that is named after an earlier step is given that step's result. The logic is the scripts' own.
"""

from steps import (
    add_customers,
    add_products,
    add_stores,
    baskets,
    clean,
    convert_currency,
    customer_value,
    daily_sales,
    deduplicate,
    load_reports,
    load_sales,
    parse_customers,
    parse_orders,
    parse_products,
    parse_rates,
    parse_stores,
    quality_gate,
    quarantine,
    reconcile,
    return_rates,
    top_products,
    validate,
)

from portfire import Workflow

SMALL = {"driver_memory": "1g", "executor_memory": "1g", "executors": 1}
LARGE = {"driver_memory": "4g", "executor_memory": "4g", "executors": 4}

workflow = Workflow(
    "ingestion-functions",
    params={
        "reference": "data/reference",
        "warehouse": "data/warehouse",
        "max_rejected": 0.05,
        "scratch_root": "",
        "source": "${file}",
        "name": "${fileName}",
    },
    scratch="${scratch_root}",
    defaults={
        "resources": [{"up_to": "100Mi", **SMALL}, LARGE],
        "conf": {"spark.sql.session.timeZone": "UTC", "spark.sql.shuffle.partitions": 16},
    },
)


@workflow.step(
    conf={"spark.sql.files.maxPartitionBytes": "64m", "spark.sql.csv.parser.columnPruning.enabled": False}
)
def orders(spark, source):
    return parse_orders.read_orders(spark, source)


@workflow.step(conf={"spark.sql.execution.pythonUDF.arrow.enabled": False})
def customers(spark, reference):
    return parse_customers.read_customers(spark, f"{reference}/customers.csv")


@workflow.step(conf={"spark.sql.caseSensitive": True})
def products(spark, reference):
    return parse_products.read_products(spark, f"{reference}/products.jsonl")


@workflow.step(conf={"spark.sql.shuffle.partitions": 1})
def stores(spark, reference):
    return parse_stores.read_stores(spark, f"{reference}/stores.csv")


@workflow.step(conf={"spark.sql.shuffle.partitions": 1})
def rates(spark, reference):
    return parse_rates.read_rates(spark, f"{reference}/rates.csv")


@workflow.step(checkpoint=True)
def validated(spark, orders, stores, rates):
    return validate.with_problems(orders, stores, rates)


@workflow.step(conf={"spark.sql.jsonGenerator.ignoreNullFields": False})
def set_aside(spark, validated, warehouse, name):
    quarantine.set_aside(validated, f"{warehouse}/{name}/rejects")


@workflow.step
def gate(spark, validated, max_rejected):
    if objection := quality_gate.objection(validated, max_rejected):
        raise ValueError(objection)


@workflow.step(after=gate)
def tidy(spark, validated):
    return clean.tidied(validated)


@workflow.step
def unique(spark, tidy):
    return deduplicate.latest(tidy)


@workflow.step
def priced(spark, unique, rates):
    return convert_currency.in_euros(unique, rates)


@workflow.step
def with_products(spark, priced, products):
    return add_products.with_products(priced, products)


@workflow.step
def with_customers(spark, with_products, customers):
    return add_customers.with_segments(with_products, customers)


@workflow.step(checkpoint=True)
def sales(spark, with_customers, stores):
    return add_stores.with_stores(with_customers, stores)


@workflow.step
def by_day(spark, sales):
    return daily_sales.by_day(spark, sales)


@workflow.step
def best_sellers(spark, sales):
    return top_products.best_sellers(sales, top=10)


@workflow.step
def by_customer(spark, sales, customers):
    return customer_value.by_customer(sales, customers)


@workflow.step
def returns(spark, sales):
    return return_rates.returns(spark, sales)


@workflow.step
def by_basket(spark, sales):
    return baskets.by_size(sales)


@workflow.step(
    retries=1,
    conf={
        "spark.sql.parquet.compression.codec": "zstd",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.files.maxRecordsPerFile": 1_000_000,
    },
)
def load(spark, sales, warehouse, name):
    load_sales.load(sales, f"{warehouse}/{name}/sales")


@workflow.step
def publish(spark, by_day, best_sellers, by_customer, returns, by_basket, warehouse, name):
    reports = {
        "daily_sales": by_day,
        "top_products": best_sellers,
        "customer_value": by_customer,
        "return_rates": returns,
        "baskets": by_basket,
    }
    load_reports.publish(reports, f"{warehouse}/{name}/reports")


@workflow.step(after=[set_aside, load, publish], timeout="30m")
def receipt(spark, warehouse, name):
    if discrepancy := reconcile.discrepancy(spark, f"{warehouse}/{name}"):
        raise ValueError(discrepancy)

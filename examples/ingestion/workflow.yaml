# A file of order lines goes in; a sales table, five reports, the rejected rows and a receipt come out.
name: ingestion

params:
  reference: data/reference
  warehouse: data/warehouse  # each file gets a folder of its own here
  max_rejected: 0.05
  scratch_root: ""  # on a cluster, a place that all pods can reach

scratch: "${scratch_root}"

defaults:
  resources:  # by the size of the file
    - {upTo: 100Mi, driverMemory: 1g, executorMemory: 1g, executors: 1}
    - {driverMemory: 4g, executorMemory: 4g, executors: 4}

triggers:
  landing: {files: data/incoming/, pattern: "*.csv"}

steps:
  # Parse
  parse_orders:
    script: steps/parse_orders.py
    args: ["${file}", "${scratch}/orders"]
  parse_customers:
    script: steps/parse_customers.py
    args: [--source, "${reference}/customers.csv", --destination, "${scratch}/customers"]
    resources: &small {driverMemory: 1g, executorMemory: 1g, executors: 1}
  parse_products:
    script: steps/parse_products.py
    args: ["${reference}/products.jsonl", "${scratch}/products"]
    resources: *small
  parse_stores:
    script: steps/parse_stores.py
    args: ["${reference}/stores.csv", "${scratch}/stores"]
    resources: *small
  parse_rates:
    script: steps/parse_rates.py
    args: ["${reference}/rates.csv", "${scratch}/rates"]
    resources: *small

  # Validate
  validate:
    script: steps/validate.py
    args: ["${scratch}/orders", "${scratch}/stores", "${scratch}/rates", "${scratch}/validated"]
    after: [parse_orders, parse_stores, parse_rates]
  quarantine:
    script: steps/quarantine.py
    args: ["${scratch}/validated", "${warehouse}/${fileName}/rejects"]
    after: [validate]
  quality_gate:
    script: steps/quality_gate.py
    args: ["${scratch}/validated", --max-rejected, "${max_rejected}"]
    after: [validate]

  # Clean and deduplicate
  clean:
    script: steps/clean.py
    args: ["${scratch}/validated", "${scratch}/clean"]
    after: [quality_gate]
  deduplicate:
    script: steps/deduplicate.py
    args: ["${scratch}/clean", "${scratch}/unique"]
    after: [clean]

  # Enrich
  convert_currency:
    script: steps/convert_currency.py
    args: [--lines, "${scratch}/unique", --rates, "${scratch}/rates", --destination, "${scratch}/priced"]
    after: [deduplicate, parse_rates]
  add_products:
    script: steps/add_products.py
    args: ["${scratch}/priced", "${scratch}/products", "${scratch}/with_products"]
    after: [convert_currency, parse_products]
  add_customers:
    script: steps/add_customers.py
    args: ["${scratch}/with_products", "${scratch}/customers", "${scratch}/with_customers"]
    after: [add_products, parse_customers]
  add_stores:
    script: steps/add_stores.py
    args: ["${scratch}/with_customers", "${scratch}/stores", "${scratch}/sales"]
    after: [add_customers, parse_stores]

  # Aggregate
  daily_sales:
    script: steps/daily_sales.py
    args: ["${scratch}/sales", "${scratch}/reports/daily_sales"]
    after: [add_stores]
  top_products:
    script: steps/top_products.py
    args: ["${scratch}/sales", "${scratch}/reports/top_products"]
    after: [add_stores]
  customer_value:
    script: steps/customer_value.py
    args: ["${scratch}/sales", "${scratch}/customers", "${scratch}/reports/customer_value"]
    after: [add_stores, parse_customers]
  return_rates:
    script: steps/return_rates.py
    args: ["${scratch}/sales", "${scratch}/reports/return_rates"]
    after: [add_stores]
    conf: {spark.sql.shuffle.partitions: 4}
  baskets:
    script: steps/baskets.py
    args: ["${scratch}/sales", "${scratch}/reports/baskets"]
    after: [add_stores]

  # Load
  load_sales:
    script: steps/load_sales.py
    args: ["${scratch}/sales", "${warehouse}/${fileName}/sales"]
    after: [add_stores]
    retries: 1  # safe, since it overwrites
  load_reports:
    script: steps/load_reports.py
    args: ["${scratch}/reports", "${warehouse}/${fileName}/reports"]
    after: [daily_sales, top_products, customer_value, return_rates, baskets]
    resources: *small
  reconcile:
    script: steps/reconcile.py
    args: ["${warehouse}/${fileName}"]
    after: [quarantine, load_sales, load_reports]
    timeout: 30m

"""Makes up a retailer's data: a week of order lines as the tills export it, and the tables that it refers to.

    python generate.py data/orders.csv --reference data/reference

The same seed gives the same file. Some rows are untidy, some are broken, and some are sent twice or amended.
"""

import argparse
import csv
import json
import random
from datetime import date, datetime, timedelta
from itertools import count, islice
from pathlib import Path

COLUMNS = (
    "order_id,line,ordered_at,customer_id,store_id,currency,sku,quantity,unit_price,discount,status,revision"
)
WEEK = datetime(2026, 3, 2)
CUSTOMERS, PRODUCTS, STORES = 5_000, 500, 24
BATCH = 100_000

# Country, time zone, currency, and about how much of it a euro buys.
MARKETS = [
    ("DE", "Europe/Berlin", "EUR", 1),
    ("FR", "Europe/Paris", "EUR", 1),
    ("GB", "Europe/London", "GBP", 0.85),
    ("SE", "Europe/Stockholm", "SEK", 11.2),
    ("US", "America/Los_Angeles", "USD", 1.08),
    ("AU", "Australia/Sydney", "AUD", 1.65),
]
CATEGORIES = ["books", "clothing", "electronics", "garden", "grocery", "kitchen", "sports", "toys"]
FIRST_NAMES = ["Amélie", "björn", "Chloé", "DAVID", "Elif", "François", "Grace", "hiro", "Inès", "Jürgen"]
LAST_NAMES = ["Åberg", "Brown", "Çelik", "dubois", "García", "Müller", "Nguyễn", "O'Neill", "SMITH", "Tanaka"]

BROKEN = [
    ("order_id", ""),
    ("ordered_at", "2026-02-30T12:00:00Z"),
    ("ordered_at", "yesterday"),
    ("quantity", "two"),
    ("quantity", "-1"),
    ("unit_price", "N/A"),
    ("discount", "150"),
    ("currency", "XXX"),
    ("store_id", "S99"),
    ("revision", "1,stray"),
]
UNTIDY = [
    ("sku", str.lower),
    ("sku", lambda sku: "SKU-9999"),
    ("currency", str.lower),
    ("customer_id", lambda customer: f" {customer} "),
    ("customer_id", lambda customer: ""),
    ("discount", lambda discount: ""),
    ("status", str.upper),
    ("status", lambda status: {"shipped": "dispatched", "cancelled": "canceled"}.get(status, status)),
]


def market(store):
    return MARKETS[store % len(MARKETS)]


def list_price(product):
    return 2 + product * 37 % 1800 / 10


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def write_reference(folder):
    """The same for every seed, so that all files of orders can share it."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    write_csv(
        folder / "stores.csv",
        "store_id,country,time_zone",
        ([f"S{store:02}", *market(store)[:2]] for store in range(STORES)),
    )
    write_csv(
        folder / "customers.csv",
        "customer_id,name,segment,joined",
        (
            [
                f"C{customer:05}",
                f"{chance.choice(FIRST_NAMES)}{chance.choice([' ', '  '])}{chance.choice(LAST_NAMES)}",
                chance.choice(["Consumer", "Consumer", "consumer", "Business", "Student"]),
                f"{date(2020, 1, 1) + timedelta(chance.randrange(2200)):%d/%m/%Y}",
            ]
            for customer in range(CUSTOMERS)
        ),
    )
    days = [WEEK.date() + timedelta(offset) for offset in range(-7, 14)]
    write_csv(
        folder / "rates.csv",
        "day,currency,per_euro",
        (
            [day, currency, f"{rate * (1 if currency == 'EUR' else chance.uniform(0.98, 1.02)):.4f}"]
            for currency, rate in dict(each[2:] for each in MARKETS).items()
            for day in days
            if day.weekday() < 5
        ),
    )
    with (folder / "products.jsonl").open("w") as file:
        for product in range(PRODUCTS):
            category = chance.choice(CATEGORIES)
            record = {
                "sku": f"SKU-{product:04}",
                "name": f"{category.title()} item {product}",
                "path": f"shop/{category}/shelf-{product % 7}",
                "cost": {"eur": f"{list_price(product) * chance.uniform(0.4, 0.8):.2f}"},
            }
            print(json.dumps(record), file=file)


def tidy_lines(chance):
    """Without end. Most of a line is drawn from text made beforehand, which is what makes this quick."""
    moments = [f"{WEEK + timedelta(minutes=minute):%Y-%m-%dT%H:%M}" for minute in range(7 * 24 * 60)]
    purchases = {
        currency: [
            f"{currency},SKU-{product:04},{chance.choice([1, 1, 1, 2, 2, 3, 6])},"
            f"{list_price(product) * rate:.2f},{chance.choice([0, 0, 0, 5, 10, 25])}"
            for product in (int(PRODUCTS * chance.random() ** 2) for _ in range(10_000))
        ]
        for _, _, currency, rate in MARKETS
    }
    stores = [(f"S{store:02}", purchases[market(store)[2]]) for store in range(STORES)]
    statuses = ["shipped"] * 16 + ["paid"] * 2 + ["returned", "cancelled"]
    draw = chance.random
    for order in count(chance.randrange(10**8, 9 * 10**8)):
        store, choices = stores[int(draw() * STORES)]
        moment = f"{moments[int(draw() * len(moments))]}:{int(draw() * 60):02}Z"
        shared = f"{moment},C{int(draw() * CUSTOMERS):05},{store}"
        for line in range(1, 2 + int(6 * draw() ** 2)):
            yield f"{order},{line},{shared},{choices[int(draw() * 10_000)]},{statuses[int(draw() * 20)]},1"


def changed(line, **values):
    """Each value is the column's new text, or a function of its old."""
    fields = dict(zip(COLUMNS.split(","), line.split(","), strict=True))
    for column, value in values.items():
        fields[column] = value(fields[column]) if callable(value) else value
    return ",".join(fields.values())


def exported(rows, lines, broken, chance):
    """That many of `lines`, with the faults of a real export."""
    repeats = rows // 50
    batch = list(islice(lines, rows - 2 * repeats))
    batch += chance.sample(batch, repeats) + [
        changed(line, status="returned", revision="2") for line in chance.sample(batch, repeats)
    ]
    for faults, share in (UNTIDY, 0.04), (BROKEN, broken):
        for index in chance.sample(range(rows), int(rows * share)):
            batch[index] = changed(batch[index], **dict([chance.choice(faults)]))
    return batch


def write_orders(path, rows, seed, broken):
    path.parent.mkdir(parents=True, exist_ok=True)
    chance = random.Random(seed)
    lines = tidy_lines(chance)
    # Under a hidden name until it is whole, since a trigger may be watching the folder.
    partial = path.with_name(f".{path.name}.part")
    with partial.open("w", newline="\n") as file:
        print(COLUMNS, file=file)
        for start in range(0, rows, BATCH):
            print("\n".join(exported(min(BATCH, rows - start), lines, broken, chance)), file=file)
    partial.replace(path)


def main():
    parser = argparse.ArgumentParser(description="Make up a file of order lines.")
    parser.add_argument("orders", type=Path, help="the CSV file to write")
    parser.add_argument("--reference", type=Path, help="a folder to write the reference tables to")
    parser.add_argument("--rows", type=int, default=6_500, help="6,500 by default, which is about 500 kB")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--broken", type=float, default=0.02, help="the share of unusable rows; 0.02")
    args = parser.parse_args()
    if args.rows < 1 or not 0 <= args.broken <= 1:
        parser.error("--rows must be at least 1, and --broken between 0 and 1")
    if args.reference:
        write_reference(args.reference)
    write_orders(args.orders, args.rows, args.seed, args.broken)


if __name__ == "__main__":
    main()

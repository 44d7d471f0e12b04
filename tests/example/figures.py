"""What the example must produce, worked out without Spark and without the example's code."""

import csv
import json
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from tests.example.ingestion import text_outputs

UNACCENTED = str.maketrans("åçèéíöüễ", "aceeioue")


def assert_right(place, file, reference):
    """The outputs in `place` are those of the orders in `file`."""
    found = text_outputs(place)
    sales, rejected = sales_in(file, reference)
    sold = [sale for sale in sales if sale.status in ("paid", "shipped")]
    assert sold and rejected and len(sales) + rejected < len(records(file)), "the file tests too little"

    assert found["daily_sales"][1:] == list(daily_sales(sold))
    assert found["top_products"][1:] == list(top_products(sold))
    assert found["customer_value"][1:] == list(customer_value(sold))
    kept = [sale for sale in sales if sale.status != "cancelled"]
    assert found["return_rates"][1:] == list(return_rates(kept))
    assert found["baskets"][1:] == list(baskets(kept))
    assert len(found["rejects"]) == rejected
    revenue = total(sold)
    receipt = {"loaded": len(sales), "unpriced": 0, "revenue": revenue, "reported": revenue}
    assert json.loads(*found["receipt"], parse_float=Decimal) == receipt | {"rejected": rejected}


def records(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cents(number):
    return number.quantize(Decimal("0.01"), ROUND_HALF_UP)


def sales_in(file, reference):
    """The lines to load, and how many to reject."""
    stores = {row["store_id"]: row for row in records(reference / "stores.csv")}
    customers = {row["customer_id"]: row for row in records(reference / "customers.csv")}
    rates = {(row["currency"], row["day"]): row["per_euro"] for row in records(reference / "rates.csv")}
    catalogue = map(json.loads, (reference / "products.jsonl").read_text().splitlines())
    products = {product["sku"]: product for product in catalogue}

    def sale(row):
        moment = datetime.fromisoformat(row["ordered_at"])
        weekday = moment.date() - timedelta(max(0, moment.weekday() - 4))
        rate = Decimal(rates[row["currency"].upper(), str(weekday)])
        quantity, discount = int(row["quantity"]), int(row["discount"] or 0)
        if None in row or quantity < 1 or discount > 100:  # None holds the fields that have no column
            raise ValueError
        store, sku, status = stores[row["store_id"]], row["sku"].upper(), row["status"].lower()
        product = products.get(sku)
        amount = cents(quantity * Decimal(row["unit_price"]) * (100 - discount) / 100 / rate)
        return SimpleNamespace(
            key=(int(row["order_id"]), row["line"]),
            # Copies of one revision differ only where one of them is untidy.
            precedence=(row["revision"], row["customer_id"].strip(), sku, discount),
            day=moment.astimezone(ZoneInfo(store["time_zone"])).date(),
            country=store["country"],
            customer=customers.get(row["customer_id"].strip()),
            sku=sku,
            product=product["name"] if product else "unknown",
            category=product["path"].split("/")[1] if product else "unknown",
            status={"dispatched": "shipped", "canceled": "cancelled"}.get(status, status),
            quantity=quantity,
            amount=amount,
            margin=amount - quantity * Decimal(product["cost"]["eur"]) if product else 0,
        )

    valid, rejected = [], 0
    for row in records(file):
        try:
            valid.append(sale(row))
        except (ValueError, KeyError, ArithmeticError):
            rejected += 1
    copies = grouped(valid, lambda each: each.key)
    return [max(each, key=lambda copy: copy.precedence) for _, each in copies], rejected


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.items())


def total(sales):
    return sum(sale.amount for sale in sales)


def line(*fields):
    return ",".join(map(str, fields))


def daily_sales(sold):
    so_far = Counter()
    for (day, country), sales in grouped(sold, lambda sale: (sale.day, sale.country)):
        so_far[country] += total(sales)
        margin = sum(sale.margin for sale in sales)
        yield line(day, country, len(sales), total(sales), margin, so_far[country])


def top_products(sold):
    for category, sales in grouped(sold, lambda sale: sale.category):
        products = sorted(grouped(sales, lambda sale: sale.sku), key=lambda pair: -total(pair[1]))
        for rank, (sku, each) in enumerate(products[:10], 1):
            yield line(category, sku, each[0].product, sum(sale.quantity for sale in each), total(each), rank)


def customer_value(sold):
    known = [sale for sale in sold if sale.customer]
    for number, sales in grouped(known, lambda sale: sale.customer["customer_id"]):
        customer, days = sales[0].customer, {sale.day for sale in sales}
        name = customer["name"].lower().replace("  ", " ").translate(UNACCENTED)
        since = max(days) - datetime.strptime(customer["joined"], "%d/%m/%Y").date()
        yield line(number, total(sales), len(days), max(days), name, customer["segment"].lower(), since.days)


def return_rates(kept):
    lines, returned = Counter(), Counter()
    for sale in kept:
        segment = sale.customer["segment"].lower() if sale.customer else "guest"
        for key in (sale.category, segment), (sale.category, "all"), ("all", "all"):
            lines[key] += 1
            returned[key] += sale.status == "returned"
    for key in sorted(lines):
        yield line(*key, lines[key], returned[key], cents(Decimal(100 * returned[key]) / lines[key]))


def baskets(kept):
    orders = [sales for _, sales in grouped(kept, lambda sale: sale.key[0])]
    for size, each in grouped(orders, len):
        yield line(size, len(each), sum(map(total, each)), max(map(total, each)))

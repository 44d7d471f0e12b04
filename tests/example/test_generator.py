import pytest

from tests.example.figures import records, sales_in
from tests.example.ingestion import generate


def test_the_seed_decides_the_file(user, orders):
    assert 450_000 < orders.stat().st_size < 550_000
    assert generate(user, "same.csv").read_bytes() == orders.read_bytes()
    assert generate(user, "other.csv", "--seed=2").read_bytes() != orders.read_bytes()


@pytest.mark.parametrize("rows", [1, 100_001])
def test_it_has_as_many_rows_as_are_asked_for(user, orders, rows):
    assert len(records(generate(user, "sized.csv", f"--rows={rows}"))) == rows


def test_the_share_of_broken_rows_is_as_asked(user, orders):
    file = generate(user, "bad.csv", "--rows=1000", "--broken=0.2")
    _, rejected = sales_in(file, orders.with_name("reference"))
    assert rejected == 200

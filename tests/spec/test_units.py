from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portfire.errors import InvalidInput
from portfire.spec import units
from portfire.spec.footprint import footprint
from portfire.spec.job import JobSpec


def size(text):
    return units.spark_bytes(text, units.MIB)


@pytest.mark.parametrize(
    ("parse", "good", "bad"),
    [
        (
            size,
            {"1m": 2**20, "2": 2**21, " 1GB ": 2**30, "1Gi": 2**30, "7b": 7},
            ["1.5g", "-1", "g", "1 g", "1x"],
        ),
        (
            units.quantity,
            {"1m": Fraction(1, 1000), "1.5Gi": 3 * 2**29, "1e3": 1000, "1G": 10**9},
            ["1g", "", "-1"],
        ),
        (
            units.seconds,
            {"1m": 60, "90": 90, "1h30m": 5400, "1.5 h": 5400, "500ms": 0.5},
            ["", "1w", "-1", "nan"],
        ),
    ],
)
def test_parsers(parse, good, bad):
    assert {text: parse(text) for text in good} == good
    for text in bad:
        with pytest.raises(ValueError, match="such as"):
            parse(text)


@given(st.integers(0, 10**7))
def test_a_shown_duration_reads_back_to_the_minute(duration):
    assert 0 <= duration - units.seconds(units.show_seconds(duration)) < 60


@pytest.mark.parametrize(
    ("application", "driver", "executor"), [("a.jar", 1408, 12288), ("a.py", 1433, 15872)]
)
def test_only_executors_are_sized_for_memory_outside_the_heap(application, driver, executor):
    conf = {
        "spark.executor.memory": "10g",
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": str(2**30),
        "spark.executor.pyspark.memory": "512",
    }
    sizes = footprint(JobSpec(application=application, conf=conf))
    assert (sizes.driver.memory_mib, sizes.executor.memory_mib) == (driver, executor)


def test_dynamic_allocation_starts_with_the_largest_of_its_three_counts():
    dynamic = "spark.dynamicAllocation"
    conf = {f"{dynamic}.enabled": "true", f"{dynamic}.minExecutors": "2", "spark.executor.instances": "3"}
    assert footprint(JobSpec(application="a.py", conf=conf)).initial_executors == 3
    with pytest.raises(InvalidInput, match="maxExecutors is less than the 3"):
        footprint(JobSpec(application="a.py", conf=conf | {f"{dynamic}.maxExecutors": "2"}))

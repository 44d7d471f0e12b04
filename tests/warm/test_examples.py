"""pyspark's own examples, one after another on one engine, beside spark-submit."""

import os

import pytest

from tests.operator.test_connect import client_packages
from tests.warm import jobs
from tests.warm.conftest import Regular

pytestmark = [pytest.mark.spark, pytest.mark.slow]

INPUTS = {"numbers": "3 1\n2", "words": "a b\nb", "links": "1 2\n2 1\n2 3\n3 1"}
EXAMPLES = [
    "sort.py numbers",
    "wordcount.py words",
    "pagerank.py links 3",
    "sql/udtf.py",
    "ml/tokenizer_example.py",
    "ml/string_indexer_example.py",
    "mllib/summary_statistics_example.py",
]


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    with Regular(tmp_path_factory.mktemp("examples")) as someone:
        # For numpy, pandas and pyarrow.
        someone.env["PYTHONPATH"] = ":".join(filter(None, [os.getenv("PYTHONPATH"), str(client_packages())]))
        for name, text in {**INPUTS, "small.py": jobs.SMALL}.items():
            someone.write(name, text)
        someone.job("small.py")
        yield someone


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_prints_the_same_warm_and_cold(student, example):
    script, *arguments = example.split()
    line = [student.spark / "examples/src/main/python" / script, *arguments]
    output, code = student.cold(*line)
    assert output and code == 0, output
    done = student.warm(*line)
    assert (done.stdout, done.returncode) == (output, 0)

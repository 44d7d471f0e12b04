"""A small PySpark job with a shuffle, from command start to exit."""

from benchmarks.timing import Comparison, medians, timed
from tests.local.tools import bare
from tests.user import User

JOB = """
from pyspark import SparkContext

pairs = SparkContext().range(1000).map(lambda n: (n % 2, n))
print(sorted(pairs.reduceByKey(lambda a, b: a + b).collect()))
"""
ANSWER = "[(0, 249500), (1, 250000)]\n"


def compare(folder, rounds):
    with User(folder) as user:
        user.write("job.py", JOB)

        def answered(start):
            output, errors = start().communicate()
            assert output.endswith(ANSWER), errors

        through_portfire = timed(answered, lambda: user.start("submit", "--cold", "job.py"))

        def with_no_server():
            user.run("stop")
            return through_portfire()

        spark_submit = timed(answered, lambda: bare(user, "job.py"))
        baseline, cold, warm = medians(rounds, spark_submit, with_no_server, through_portfire)
    yield Comparison("A cold local job, server running", warm, baseline, slower_by=1.1)
    yield Comparison("The same with no server yet", cold, baseline, slower_by=1.1)

import re
import sys

import pytest

from tests.local.tools import INSTALLED_SPARK, bare
from tests.testbed import spark_home
from tests.user import User

OLDER = [pytest.param(version, marks=pytest.mark.slow) for version in ("3.5.10", "4.0.5", "4.1.4", "4.2.1")]


class Regular(User):
    """Someone who comes back to the same engine."""

    def __init__(self, root, spark=INSTALLED_SPARK):
        super().__init__(root)
        self.spark = spark
        self.env |= {"SPARK_HOME": str(spark), "PYSPARK_PYTHON": sys.executable, "LC_ALL": "C.UTF-8"}
        self.env |= {"TZ": "Europe/Paris", "OLDPWD": "/", "SHLVL": "1"}
        self.env.pop("PYTEST_CURRENT_TEST", None)

    def warm(self, *args, leaves=False, **options):
        """The finished command of a job that must have found an engine."""
        done = self.job(*args, **options)
        assert done.start.startswith("warm"), done.start
        assert ("then left" in done.start) == leaves, done.start
        return done

    def job(self, *args, **options):
        done = self.run("submit", *args, check=False, **options)
        done.status = self.json("status", re.search(r"job (\w+) submitted", done.stderr)[1])
        done.start = done.status["details"]["start"]
        return done

    def cold(self, *args, env=None):
        """The output and exit code that spark-submit gives."""
        process = bare(self, *args, spark_home=self.spark, env=env)
        return process.communicate()[0], process.returncode

    def engines(self):
        return self.json("engines")


@pytest.fixture(scope="module", params=["installed", *OLDER])
def regular(request, tmp_path_factory):
    spark = INSTALLED_SPARK if request.param == "installed" else spark_home(request.param)
    with Regular(tmp_path_factory.mktemp("warm"), spark) as someone:
        yield someone
        failure = someone.home / "engines" / "failure.log"
        assert not failure.exists(), failure.read_text()


@pytest.fixture
def newcomer(tmp_path):
    with Regular(tmp_path) as someone:
        yield someone

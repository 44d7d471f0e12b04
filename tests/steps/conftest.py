import shutil
import subprocess
import sys

import pyspark
import pytest

from tests.steps.briefs import Steps
from tests.testbed import spark_home


@pytest.fixture(scope="session", params=[pyspark.__version__, pytest.param("3.5.10", marks=pytest.mark.slow)])
def new_steps(request, tmp_path_factory):
    """Makes an empty `Steps`. The oldest Spark gets the oldest Python, if there is one."""
    how = {}
    if request.param != pyspark.__version__:
        how = {"spark_home": spark_home(request.param), "python": _oldest_python()}
    return lambda: Steps(tmp_path_factory.mktemp("steps"), **how)


def _oldest_python():

    for name in ("python3.8", "python3.9"):
        if found := shutil.which(name):
            asked = subprocess.run([found, "-c", "import sys; print(sys.executable)"], capture_output=True)
            if not asked.returncode:
                return asked.stdout.decode().strip()
    return sys.executable


@pytest.fixture(scope="session")
def ran(request, new_steps):
    """One application, which runs the steps that the collected tests of this folder have `given`."""
    steps = new_steps()
    for add in dict.fromkeys(item.function.steps for item in request.session.items if _has_steps(item)):
        add(steps)
    return steps.run(here=False)


def _has_steps(item):
    return hasattr(getattr(item, "function", None), "steps")

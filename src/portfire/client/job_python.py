"""Runs a little code in the Python that jobs get, which may have packages that Portfire's own lacks."""

import os
import subprocess
import sys
from shutil import which

from portfire.errors import InvalidInput
from portfire.spec.installation import Submitter


def run_in_job_python(arguments: list[str], by: Submitter) -> subprocess.CompletedProcess[bytes]:
    environment = dict(by.spark_environment)
    named = environment.get("PYSPARK_DRIVER_PYTHON") or environment.get("PYSPARK_PYTHON") or by.python
    python = named or which("python3", path=environment.get("PATH")) or sys.executable
    # A downloaded release of Spark keeps its pyspark off the path until spark-submit runs.
    if by.spark_home and (by.spark_home / "python/pyspark").is_dir():
        own = [by.spark_home / "python", *by.spark_home.glob("python/lib/py4j*.zip")]
        path = [*map(str, own), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    try:
        return subprocess.run(
            [python, "-B", *arguments],
            cwd=by.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise InvalidInput(f"the jobs' Python, {python}, cannot be run: {error.strerror}") from None

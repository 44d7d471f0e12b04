"""What a job inherits from whoever submitted it."""

import os

import msgspec

from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.targets.local.command import SPARK_HOME


class Caller(msgspec.Struct):
    environment: dict[bytes, bytes]
    umask: int

    @classmethod
    def of(cls, spec: JobSpec, by: Submitter) -> "Caller":
        variables = {**by.environment, **_python(spec, by), "SPARK_HOME": spec.place[SPARK_HOME]}
        # The umask can only be read by setting it.
        umask = os.umask(0o077)
        os.umask(umask)
        return cls({os.fsencode(name): os.fsencode(value) for name, value in variables.items()}, umask)

    @classmethod
    def unpacked(cls, access: bytes) -> "Caller":
        return msgspec.msgpack.decode(access, type=cls)

    @property
    def variables(self) -> dict[str, str]:
        return {os.fsdecode(name): os.fsdecode(value) for name, value in self.environment.items()}

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(self)


def runs_here(spec: JobSpec) -> bool:
    """Whether the executors, too, are on this machine."""
    return spec.conf.get("spark.remote", spec.master).startswith("local")


def _python(spec: JobSpec, by: Submitter) -> dict[str, str]:
    chosen = (
        spec.settings.text("spark.pyspark.python", "spark.pyspark.driver.python")
        or by.spark_environment.get("PYSPARK_PYTHON")
        or by.spark_environment.get("PYSPARK_DRIVER_PYTHON")
    )
    if chosen or spec.in_cluster_mode or not by.python:
        return {}
    # Other machines do not have this one's Python.
    return {"PYSPARK_PYTHON" if runs_here(spec) else "PYSPARK_DRIVER_PYTHON": by.python}

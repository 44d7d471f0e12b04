"""Starts a context's Python workers ahead, since each context's first must import pyspark from source.

Spark keeps them by program and environment. One that the job turns out not to ask for is never used.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

from py4j.protocol import Py4JError

from portfire.driver.jvm_state import java_class
from portfire.driver.references import private_field
from portfire.driver.steps.workers import VARIABLE as MARK_OF_A_STEP

_ENV = "org.apache.spark.SparkEnv"
_PYTHON = "org.apache.spark.api.python"
_FOLDERS = "SPARK_LOCAL_DIRS"
_MOST_KINDS = 2


class Kind(NamedTuple):
    modules: tuple[str, str, str]
    """The Python, and the modules of the worker and of its daemon."""
    variables: dict[str, str]


def kinds_in(context: Any) -> list[Kind]:
    """Those that ran a context's tasks. None on Spark 3, which keeps them in another way."""
    found = []
    with suppress(Py4JError):
        keys = private_field(context.env(), "pythonWorkers", _ENV).keys().iterator()
        while keys.hasNext():
            key = keys.next()
            if key.productArity() != 4:
                break
            variables = dict(
                java_class(context, "scala.jdk.javaapi.CollectionConverters").asJava(key.envVars())
            )
            if _FOLDERS in variables and MARK_OF_A_STEP not in variables:
                found.append(Kind((key.pythonExec(), key.workerModule(), key.daemonModule()), variables))
    return [kind for kind in found if kind.modules[1:] == ("pyspark.worker", "pyspark.daemon")][:_MOST_KINDS]


def start(context: Any, kind: Kind) -> None:
    """Starts the daemon, and leaves Spark one idle worker that has run nothing."""
    with suppress(Py4JError):
        env = context.env()
        folders = private_field(env, "blockManager", _ENV).diskBlockManager().localDirs()
        variables = java_class(context, "java.util.HashMap")()
        for name, value in {**kind.variables, _FOLDERS: ",".join(f.getPath() for f in folders)}.items():
            variables.put(name, value)
        key = (*kind.modules, java_class(context, f"{_PYTHON}.PythonUtils").toScalaMap(variables))
        factory = java_class(context, f"{_PYTHON}.PythonWorkerFactory")(*key, True)
        factories = private_field(env, "pythonWorkers", _ENV)
        factories.put(java_class(context, f"{_ENV}$PythonWorkersKey")(env, *key), factory)
        factory.releaseWorker(factory.create()._1())

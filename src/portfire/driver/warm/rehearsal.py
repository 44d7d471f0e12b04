"""Gives an idle JVM practice.

Java compiles a method only after many calls, and most of Spark's are called a few times for each query. So
without this, an engine would take dozens of small jobs to reach its pace.
"""

from __future__ import annotations

import itertools
import time
from typing import Callable

from portfire.driver.jvm_state import java_class
from portfire.driver.warm.folder import EngineFolder
from portfire.driver.warm.jvm import Jvm

_TABLE = "rehearsal.csv"
_QUERIES = (
    "SELECT id % 7 AS k, sum(id), count(*) FROM range(5000) GROUP BY k",
    "SELECT _c1, avg(CAST(_c0 AS double)) AS a FROM rows WHERE _c0 <> '' GROUP BY _c1 ORDER BY a",
    "SELECT max(a.id) FROM range(500) a JOIN range(50) b ON a.id % 50 = b.id",
)


def rehearse(jvm: Jvm, engine: EngineFolder, seconds: float, is_called: Callable[[], bool]) -> None:
    """Runs small queries in a context of its own, and leaves that for the caller to stop."""
    deadline = time.monotonic() + seconds
    if not engine.has(_TABLE):
        engine.append(_TABLE, b"".join(b"%d,%d\n" % (n, n % 5) for n in range(500)))
    builder = java_class(jvm.view, "org.apache.spark.sql.SparkSession").builder()
    builder.config("spark.ui.enabled", "false").config("spark.sql.warehouse.dir", engine.file("warehouse"))
    session = builder.config("spark.sql.artifact.isolation.enabled", "false").getOrCreate()
    jvm.loader.give_to(session.sparkContext())
    rows = session.read().schema("_c0 string, _c1 string").csv(f"file:{engine.file(_TABLE)}")
    rows.createTempView("rows")
    for query in itertools.cycle(_QUERIES):
        if time.monotonic() > deadline or is_called():
            return
        session.sql(query).collectAsList()

"""Whether a DataFrame's plan gives the same rows whenever it is carried out."""

from __future__ import annotations

from typing import Any

from portfire.driver.jvm_state import scala_object

_FIXED = ("LogicalRDD", "LocalRelation", "OneRowRelation", "Range")


def is_timeless(frame: Any, inputs: list[Any]) -> bool:
    """It draws no random number, reads no clock, and reads no source but the results of other steps.

    A step that takes it may overwrite or move any other file or table before it reads the rows.
    """
    plan = _plan(frame)
    patterns = scala_object(frame.sparkSession._jvm, "org.apache.spark.sql.catalyst.trees.TreePattern")
    if not plan.deterministic() or plan.containsPattern(patterns.CURRENT_LIKE()):
        return False
    sources = _sources(plan)
    saved = [each.relation() for given in inputs if sources for each in _sources(_plan(given))]
    return all(
        each.nodeName() == "LogicalRelation" and any(each.relation().equals(known) for known in saved)
        for each in sources
    )


def _plan(frame: Any) -> Any:
    return frame._jdf.queryExecution().analyzed()


def _sources(plan: Any) -> list[Any]:
    leaves = [
        leaf for part in (plan, *_listed(plan.subqueriesAll())) for leaf in _listed(part.collectLeaves())
    ]
    return [leaf for leaf in leaves if leaf.nodeName() not in _FIXED]


def _listed(sequence: Any) -> list[Any]:
    return [sequence.apply(index) for index in range(sequence.size())]

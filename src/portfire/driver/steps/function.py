"""A step that is a Python function, and the DataFrames that it takes and returns.

A result stays a plan, to be optimised as one with the next step's, only where that can change nothing: one
step takes it, under the same settings, and it needs nothing that can change or that ends with this process.
Any other is computed here.
"""

from __future__ import annotations

import inspect
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, Callable

from portfire.driver import references, scripts
from portfire.driver.jvm_state import java_class
from portfire.driver.settings import scope
from portfire.driver.steps import plans, saving
from portfire.driver.steps.assignment import Assignment, Handed
from portfire.driver.steps.mistakes import Mistake
from portfire.driver.steps.tenancy import Tenant, wrap

_DROPPED = (
    "it returned a DataFrame that no step takes, so that was not computed; write it, or set `checkpoint`"
)


def run(assignment: Assignment, tenant: Tenant | None) -> tuple[Handed | None, str]:
    """What it leaves in the JVM for other steps, and any remark."""
    from pyspark.sql import DataFrame, SparkSession

    order = assignment["order"]
    spark = SparkSession.builder.appName(order["name"]).getOrCreate()
    inputs = _Inputs(spark, assignment, tenant)
    function = _load(assignment["path"], order["entry"] or "")
    frames = [
        inputs.frame(each) if isinstance(each, str) else [*map(inputs.frame, each)]
        for each in order["inputs"]
    ]
    result = function(spark, *frames, **_values_for(function, len(frames), order["values"]))
    if result is None:
        if assignment["takers"]:
            raise Mistake(f"{order['entry']} returned None, but {assignment['takers'][0]} takes its result")
        return None, ""
    if not isinstance(result, DataFrame):
        raise Mistake(f"{order['entry']} must return a DataFrame or None, not {type(result).__name__}")
    if order["save_to"]:
        saving.save(result.sparkSession, result, order["save_to"])
        return None, ""
    if not assignment["takers"]:
        print(f"portfire: {_DROPPED}")
        return None, _DROPPED
    if inputs.allow_a_plan(result):
        rdds = [rdd for each in assignment["handed"].values() for rdd in each["rdds"]]
        return Handed(frame=references.give_away(result._jdf), lazy=True, rdds=rdds), ""
    # A cache would be computed again if it lost a block, and could then give other rows.
    computed = result.localCheckpoint(eager=True)._jdf
    return Handed(
        frame=references.give_away(computed), lazy=False, rdds=[computed.logicalPlan().rdd().id()]
    ), ""


class _Inputs:
    def __init__(self, spark: Any, assignment: Assignment, tenant: Tenant | None) -> None:
        from pyspark.sql.conf import RuntimeConfig

        self._spark = spark
        self._assignment = assignment
        self._tenant = tenant
        self._given: list[Any] = []
        self._plans: list[Any] = []
        self._has_set = False

        def changing(change: Any, *arguments: Any, **options: Any) -> None:
            self._before_setting()
            change(*arguments, **options)

        def building(build: Any, builder: Any) -> Any:
            if any(scope(key) != "label" for key in builder._options):
                self._before_setting()
            return build(builder)

        wrap(type(spark).Builder, "getOrCreate", building)
        wrap(RuntimeConfig, "set", changing)
        wrap(RuntimeConfig, "unset", changing)
        if tenant:
            tenant.guard.before_setting = self._before_setting

    def frame(self, step: str) -> Any:
        self._given.append(self._frame(step))
        return self._given[-1]

    def _frame(self, step: str) -> Any:
        from pyspark.sql import DataFrame

        handed = self._assignment["handed"].get(step)
        if not handed:
            if step not in self._assignment["saved"]:
                raise Mistake(f"the result of {step} was not saved; run that step again")
            return saving.load(self._spark, step, self._assignment["saved"][step])
        theirs = references.borrow(handed["frame"], self._spark._jvm)
        datasets = java_class(self._spark._jvm, theirs.getClass().getName())
        frame = DataFrame(datasets.ofRows(self._spark._jsparkSession, theirs.logicalPlan()), self._spark)
        # New ids for its columns. Spark would take two results with a common ancestor for one in a join.
        frame = frame.toDF(*frame.columns)
        self._plans += [frame] if handed["lazy"] else []
        return frame

    def allow_a_plan(self, result: Any) -> bool:
        tenant, session = self._tenant, self._spark._jsparkSession
        return bool(
            tenant
            and self._assignment["sole_taker"] == self._assignment["order"]["session"]
            and not (
                self._has_set or tenant.has_workers or tenant.guard.has_cached or tenant.guard.has_reached
            )
            and result._jdf.sparkSession().equals(session)
            and session.sharedState().cacheManager().isEmpty()
            and plans.is_timeless(result, self._given)
        )

    def _before_setting(self) -> None:
        """Caches earlier steps' plans while the settings are still theirs."""
        self._has_set = True
        while self._plans:
            self._plans.pop().persist().count()


def _load(path: str, name: str) -> Callable[..., Any]:
    from pyspark import cloudpickle

    sys.argv = [path]
    sys.path.insert(0, scripts.folder_of(path))
    stem = os.path.splitext(os.path.basename(path))[0]
    module = ModuleType(stem if stem.isidentifier() and stem not in sys.modules else "portfire_step")
    module.__file__ = path
    sys.modules[module.__name__] = module
    # Workers get its functions whole, as they do a script's, and need not run the file.
    cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    source = SourceFileLoader(module.__name__, path).get_data(path)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise Mistake(f"{os.path.basename(path)} has no function {name}")
    return function


def _values_for(function: Callable[..., Any], inputs: int, values: dict[str, object]) -> dict[str, object]:
    """Those that it names, after the session and its inputs. It gets them all if it takes `**`."""
    parameters = list(inspect.signature(function).parameters.values())
    taken = {each.name for each in parameters[: 1 + inputs] if each.kind <= each.POSITIONAL_OR_KEYWORD}
    named = {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters)
    return {
        name: value for name, value in values.items() if name not in taken and (takes_all or name in named)
    }

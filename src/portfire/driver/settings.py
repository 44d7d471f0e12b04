"""How far each of Spark's settings reaches, which decides whether steps that differ in it can be fused."""

from __future__ import annotations

import re
from typing import Iterable, Literal

Scope = Literal["session", "size", "label", "application"]
"""A label changes no result. What is not known to be anything else belongs to the application."""

_LABELS = frozenset(["spark.app.name", "spark.ui.enabled", "spark.ui.port", "spark.ui.showConsoleProgress"])

SIZES = frozenset(
    [
        *(
            f"spark.{role}.{amount}"
            for role in ("driver", "executor")
            for amount in ("cores", "memory", "memoryOverhead", "memoryOverheadFactor")
        ),
        *(
            f"spark.kubernetes.{role}.{bound}.cores"
            for role in ("driver", "executor")
            for bound in ("request", "limit")
        ),
        *(f"spark.dynamicAllocation.{bound}Executors" for bound in ("min", "initial", "max")),
        "spark.dynamicAllocation.enabled",
        "spark.executor.instances",
        "spark.cores.max",
    ]
)

# Below `spark.sql.`: those that Spark calls static, and those that it reads from the context or once for
# each JVM. Each entry also covers the keys that start with it.
_SQL_OF_THE_APPLICATION = (
    "artifact.",
    "avro.schemaUrlAllowedSchemes",
    "broadcastExchange.maxThreadThreshold",
    "cache.serializer",
    "catalog.spark_catalog.defaultDatabase",
    "catalogImplementation",
    "codegen.cache.",
    "codegen.comments",
    "debug$",
    "defaultUrlStreamHandlerFactory.",
    "event.truncate.length",
    "extensions",
    "filesourceTableRelationCacheSize",
    "globalTempDatabase",
    "hive.metastore.",
    "hive.thriftServer.",
    "hive.version",
    "kafka.disallowedOptions",
    "legacy.hive.thriftServer.",
    "legacy.sessionInitWithConfigDefaults",
    "metadataCacheTTLSeconds",
    "queryExecutionListeners",
    "reflect.allowList",
    "restrictedMode.",
    "resultQueryStage.maxThreadThreshold",
    "shuffleExchange.maxThreadThreshold",
    "sources.disabledJdbcConnProviderList",
    "sources.schemaStringLengthThreshold",
    "streaming.streamingQueryListeners",
    "streaming.ui.",
    "subquery.maxThreadThreshold",
    "ui.retainedExecutions",
    "warehouse.dir",
)
_READ_ONCE = re.compile(
    r"""spark\.(
        authenticate | ssl\. | kerberos\. | security\. | plugins | connect\. | log\.structuredLogging
        | hadoop\.(hadoop\.(security|kerberos|user)\. | fs\.(file|permissions)\. | file\. | io\.file\.)
        | network\.sharedByteBufAllocators | buffer\.pageSize$
        | sql\.(\w+\.maxThreadThreshold | codegen\.cache\. | defaultUrlStreamHandlerFactory\.)
    )""",
    re.VERBOSE,
)
_PLAIN_LOCAL = re.compile(r"local(\[(\*|[0-9]+)\])?")


def scope(key: str) -> Scope:
    if key in _LABELS:
        return "label"
    if key in SIZES:
        return "size"
    if key.startswith("spark.sql.") and not f"{key[len('spark.sql.') :]}$".startswith(
        _SQL_OF_THE_APPLICATION
    ):
        return "session"
    return "application"


def read_once(keys: Iterable[str]) -> str | None:
    """A setting that a JVM takes from its first context, and keeps."""
    return next(filter(_READ_ONCE.match, keys), None)


def is_harmless_master(asked: str, running: str) -> bool:
    """Whether a script that names the master `asked` may run on `running`: they differ at most in size."""
    return asked == running or bool(_PLAIN_LOCAL.fullmatch(asked) and _PLAIN_LOCAL.fullmatch(running))

"""Keeps generated code from one context to the next.

Spark compiles a class for each piece of a query, and caches it by its source and by the executor's class
loader, which is new in each context. An executor with no jars has an empty loader, so all can share one.
"""

from __future__ import annotations

from typing import Any

from py4j.protocol import Py4JError

from portfire.driver.jvm_state import java_class
from portfire.driver.references import borrow, private_field

_ENV = "org.apache.spark.SparkEnv"
_LOADER = "org.apache.spark.util.MutableURLClassLoader"


class SharedLoader:
    def __init__(self, gateway: Any) -> None:
        parent = java_class(gateway.jvm, "java.lang.Thread").currentThread().getContextClassLoader()
        no_jars = gateway.new_array(java_class(gateway.jvm, "java.net.URL"), 0)
        self._id = java_class(gateway.jvm, _LOADER)(no_jars, parent)._target_id

    def give_to(self, context: Any) -> None:
        """To a local SparkContext that has run no task."""
        try:
            state, env = _executor(context).defaultSessionState(), context.env()
            readers = [private_field(env, name, _ENV) for name in ("serializer", "serializerManager")]
            own = state.urlClassLoader()
            if own.getClass().getName() != _LOADER or len(own.getURLs()) or own != state.replClassLoader():
                return
        except (Py4JError, StopIteration):  # these are Spark's private parts, and only speed is at stake
            return
        shared = borrow(self._id, context)
        getattr(state, "urlClassLoader_$eq")(shared)
        getattr(state, "replClassLoader_$eq")(shared)
        for reader in readers:
            reader.setDefaultClassLoader(shared)


def _executor(context: Any) -> Any:
    network = private_field(private_field(context.schedulerBackend(), "localEndpoint"), "nettyEnv")
    endpoints = private_field(private_field(network, "dispatcher"), "endpointRefs").keySet().toArray()
    local = next(each for each in endpoints if each.getClass().getSimpleName() == "LocalEndpoint")
    names = (field.getName() for field in local.getClass().getDeclaredFields())
    return private_field(local, next(name for name in names if name.endswith("executor")))

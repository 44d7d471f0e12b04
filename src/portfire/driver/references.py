"""JVM objects that pass between processes. py4j names them by ids that hold on every connection."""

from __future__ import annotations

import re
from typing import Any

from portfire.driver.jvm_state import java_class


def give_away(thing: Any) -> str:
    """Its id, which this process will no longer release."""
    from py4j.finalizer import ThreadSafeFinalizer

    client, key = thing._gateway_client, str(thing._target_id)
    ThreadSafeFinalizer.remove_finalizer(f"{client.address}{client.port}{key}")
    return key


def take_over(key: str, jvm: Any) -> Any:
    """The object, which is released when it is dropped here."""
    from py4j.java_gateway import JavaObject

    return JavaObject(key, jvm._gateway_client)


def borrow(key: str, jvm: Any) -> Any:
    thing = take_over(key, jvm)
    give_away(thing)
    return thing


def unreleased(jvm: Any) -> list[str]:
    """The ids that would keep their objects in the JVM for good, were this process to end now."""
    from py4j.finalizer import ThreadSafeFinalizer

    queued = [task[1] for task in list(jvm._gateway_client.finalizer_deque) if isinstance(task, tuple)]
    return queued + re.findall(r"[0-9](o[0-9]+) ", " ".join([*ThreadSafeFinalizer.finalizers, ""]))


def release(keys: list[str], jvm: Any) -> None:
    """Takes a few calls, however many there are."""
    split = java_class(jvm, "java.util.StringTokenizer")(" ".join(keys))
    bindings = borrow("GATEWAY_SERVER", jvm).getGateway().getBindings()
    bindings.keySet().removeAll(java_class(jvm, "java.util.Collections").list(split))


def private_field(owner: Any, name: str, declared_by: str | None = None) -> Any:
    return opened_field(owner, name, declared_by).get(owner)


def opened_field(owner: Any, name: str, declared_by: str | None = None) -> Any:
    """py4j can call no method of a SparkEnv, not even `getClass`, so its class must be named."""
    kind = java_class(owner, declared_by)._java_lang_class if declared_by else owner.getClass()
    field = kind.getDeclaredField(name)
    field.setAccessible(True)
    return field

"""The state that a whole JVM shares, and that pyspark's own methods or SQL can change."""

from __future__ import annotations

from typing import Any


class Snapshot:
    """How things stood when it was made. Its values live in the JVM, so comparing takes few calls."""

    def __init__(self, jvm: Any) -> None:
        self._system = java_class(jvm, "java.lang.System")
        self._zones = java_class(jvm, "java.util.TimeZone")
        self._locales = java_class(jvm, "java.util.Locale")
        self._logs = java_class(jvm, "org.apache.logging.log4j.LogManager")
        self._utils = scala_object(jvm, "org.apache.spark.util.Utils")
        # Spark configures its log on first use, and the first look at the zone sets a property.
        self._utils.initializeLogIfNecessary(False)
        self._values = self._read()
        self._properties = self._system.getProperties().clone()

    def changes(self) -> list[str]:
        """What differs now, in words."""
        changed = [name for name, value in self._read().items() if value != self._values[name]]
        now = self._system.getProperties()
        if not now.equals(self._properties):
            keys = sorted({*now, *self._properties})
            changed += [f"the system property {k}" for k in keys if now.get(k) != self._properties.get(k)]
        return changed

    def restore(self) -> None:
        now, then = self._read(), self._values
        if now["the log level"] != then["the log level"]:
            self._utils.setLogLevel(then["the log level"])
        if now["the default time zone"] != then["the default time zone"]:
            self._zones.setDefault(then["the default time zone"])
        if now["the default locale"] != then["the default locale"]:
            self._locales.setDefault(then["the default locale"])
        properties = self._system.getProperties()
        properties.keySet().retainAll(self._properties.keySet())
        properties.putAll(self._properties)

    def _read(self) -> dict[str, Any]:
        return {
            "the log level": self._logs.getRootLogger().getLevel(),
            "the default time zone": self._zones.getDefault(),
            "the default locale": self._locales.getDefault(),
        }


def java_class(jvm: Any, name: str) -> Any:
    """Saves the call that `jvm.java.lang.System` makes for each dot."""
    from py4j.java_gateway import JavaClass

    return JavaClass(name, jvm._gateway_client)


def scala_object(jvm: Any, name: str) -> Any:
    return getattr(java_class(jvm, f"{name}$"), "MODULE$")

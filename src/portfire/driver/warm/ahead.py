"""A SparkContext that is made before its job comes, and is handed over only if the job asks for just that."""

from __future__ import annotations

import os
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from py4j.java_gateway import JavaObject
from py4j.protocol import Py4JJavaError

from portfire.driver.jvm_state import java_class, scala_object
from portfire.driver.references import opened_field
from portfire.driver.warm.folder import LOGS, EngineFolder
from portfire.driver.warm.jvm import Jvm, forget_context
from portfire.driver.warm.settings import is_discreet, stamp

SUBMIT_TIME = "spark.app.submitTime"

_AUTHENTICATE = "spark.authenticate"
_UNCLAIMED = "unclaimed"
"""Whichever of the job's processes removes this file has the context."""
_LONGEST_SLEEP = 20
_PORTS_TRIED = 8


class Ahead:
    """Made in the host, and inherited by the job, which has a connection of its own to the same objects."""

    def __init__(self, host: Jvm, engine: EngineFolder, settings: dict[str, str]) -> None:
        jvm = host.view
        self._engine = engine
        self._settings = settings
        self._stamps = _stamps(settings)
        self._slept = _slept()
        sizes = [os.path.getsize(engine.file(name)) for name in LOGS]
        conf = java_class(jvm, "org.apache.spark.SparkConf")(False)
        # Its ports stay open while it waits. With this they answer only to a secret that Spark makes up.
        for key, value in {_AUTHENTICATE: "true", **settings}.items():
            conf.set(key, value)
        context = java_class(jvm, "org.apache.spark.api.java.JavaSparkContext")(conf)
        spark = context.sc()
        if _AUTHENTICATE not in settings:
            spark.conf().remove(_AUTHENTICATE)
        host.loader.give_to(spark)
        self._files = java_class(jvm, "org.apache.spark.SparkFiles").getRootDirectory()
        connectors = []
        if spark.ui().isDefined():
            connectors = list(spark.ui().get().serverInfo().get().server().getConnectors())
        for connector in connectors:  # an idle engine neither serves pages nor keeps the port from others
            self._port: int = connector.getLocalPort()
            connector.stop()
        self._context, self._start_time = context._target_id, opened_field(spark, "startTime")._target_id
        self._connectors = [connector._target_id for connector in connectors]
        self._printed = [engine.read(name, size) for name, size in zip(LOGS, sizes)]
        engine.append(_UNCLAIMED)

    @staticmethod
    def can_be_made(settings: dict[str, str]) -> bool:
        return is_discreet(settings) and all(_stamps(settings))

    @property
    def unclaimed(self) -> bool:
        return self._engine.has(_UNCLAIMED)

    def claim(self, jvm: Any, settings: dict[str, str], submit_time: str | None) -> Any:
        """The JavaSparkContext, as if made this moment. Or None, and then it is out of the way."""
        if not self._engine.take(_UNCLAIMED):
            return None
        client = jvm._gateway_client
        if not (self._suits(settings) and self._serves_pages(client)):
            self._stop(jvm)
            return None
        context, now = JavaObject(self._context, client), int(time.time() * 1000)
        spark = context.sc()
        JavaObject(self._start_time, client).setLong(spark, now)
        conf = spark.conf().set("spark.app.startTime", str(now))
        if submit_time:
            conf.set(SUBMIT_TIME, submit_time)
        for name, printed in zip(LOGS, self._printed):
            self._engine.append(name, printed)
        return context

    def is_own_call(self, command: str) -> bool:
        return command.split("\n", 2)[1] in self._connectors

    def discard(self, jvm: Any) -> None:
        if self._engine.take(_UNCLAIMED):
            self._stop(jvm)

    def _suits(self, settings: dict[str, str]) -> bool:
        return (
            settings == self._settings
            and _stamps(settings) == self._stamps
            and os.path.isdir(self._files)
            # After the machine has slept, Spark takes its executor's heartbeat for lost.
            and abs(_slept() - self._slept) < _LONGEST_SLEEP
        )

    def _serves_pages(self, client: Any) -> bool:
        """On the first free port from the one that it had, as Spark would choose it."""
        if not self._connectors:
            return True
        connector = JavaObject(self._connectors[0], client)
        for port in range(self._port, self._port + _PORTS_TRIED):
            try:
                connector.setPort(port)
                connector.start()
            except Py4JJavaError:
                continue
            if port != self._port:
                server = JavaObject(self._context, client).sc().ui().get().serverInfo().get()
                opened_field(server, "boundPort").setInt(server, port)
                old, new = (b"port %d." % each for each in (self._port, port))
                self._printed = [text.replace(old, new) for text in self._printed]
            return True
        return False

    def _stop(self, jvm: Any) -> None:
        """In silence, since the job's log should not tell of a context that it never had."""
        utils = scala_object(jvm, "org.apache.spark.util.Utils")
        level = java_class(jvm, "org.apache.logging.log4j.LogManager").getRootLogger().getLevel()
        utils.setLogLevel(java_class(jvm, "org.apache.logging.log4j.Level").OFF)
        try:
            JavaObject(self._context, jvm._gateway_client).stop()
            forget_context(jvm)
        finally:
            utils.setLogLevel(level)


def _stamps(settings: dict[str, str]) -> list[list[int]]:
    """Of the files that a context copies as it starts. Empty for any that is not a plain local file."""
    uris = [urlsplit(uri) for uri in settings.get("spark.files", "").split(",") if uri]
    paths = [unquote(uri.path) if uri.scheme == "file" else "" for uri in uris]
    return [stamp(path) if os.path.isfile(path) else [] for path in paths]


def _slept() -> float:
    return time.time() - time.monotonic()

"""The host's view of its JVM: whether it is at rest, and putting it back as it was."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress
from typing import Any

from py4j.java_gateway import GatewayParameters, JavaGateway, JavaObject

from portfire.driver.jvm_state import Snapshot, java_class, scala_object
from portfire.driver.references import private_field
from portfire.driver.warm.loaders import SharedLoader

_MOST_BYTES = 2 << 30
"""What an idle JVM may hold, in its heap and beside it."""
_MOST_THREADS = 2500
"""SQL's pools start a thread for each exchange, up to about 2,200, and each stays for an idle minute."""
_SETTLING_SECONDS = 1


class Jvm:
    def __init__(self) -> None:
        self.port = int(os.environ["PYSPARK_GATEWAY_PORT"])
        # Without py4j's own releasing, the host needs no thread, and so can fork.
        parameters = GatewayParameters(
            port=self.port, auth_token=os.environ["PYSPARK_GATEWAY_SECRET"], enable_memory_management=False
        )
        gateway = JavaGateway(gateway_parameters=parameters)
        self.view = gateway.jvm
        self.loader = SharedLoader(gateway)
        self.system = java_class(self.view, "java.lang.System")
        self.utils = scala_object(self.view, "org.apache.spark.util.Utils")
        self._snapshot = Snapshot(self.view)
        properties = self.system.getProperties()
        self.launch_settings = {key: properties[key] for key in properties if key.startswith("spark.")}
        self._contexts = scala_object(self.view, "org.apache.spark.SparkContext")
        server = JavaObject("GATEWAY_SERVER", self.view._gateway_client)
        self._connections = private_field(server, "connections", "py4j.GatewayServer")
        self._objects = server.getGateway().getBindings().keySet()
        self._own_objects = java_class(self.view, "java.util.HashSet")()
        self._own_objects.addAll(self._objects)

    def disown(self) -> None:
        """In a fork: closes the host's connection without ending it."""
        for connection in self.view._gateway_client.deque:
            connection.stream.close()
            connection.socket.close()

    def comes_to_rest(self) -> bool:
        """Whether nothing that the job began is still running: no call, no Spark job and no task."""
        deadline, pause = time.monotonic() + _SETTLING_SECONDS, 0.001
        while self._connections.size() > 1 or not is_at_rest(self.context()):
            if time.monotonic() > deadline:
                return False
            time.sleep(pause)
            pause *= 2
        return True

    def stop_context(self) -> None:
        if context := self.context():
            context.stop()
        forget_context(self.view)

    def restore(self) -> None:
        self._snapshot.restore()

    def release_objects(self) -> None:
        self._objects.retainAll(self._own_objects)

    def is_fit(self) -> bool:
        """Whether it has nearly the room of a new JVM, takes little of the machine's, and holds no login."""
        if java_class(self.view, "org.apache.hadoop.security.UserGroupInformation").isSecurityEnabled():
            return False
        if java_class(self.view, "java.lang.Thread").activeCount() > _MOST_THREADS:
            return False
        if self._has_room(0.6):
            return True
        self.system.gc()
        return self._has_room(0.25)

    def _has_room(self, share: float) -> bool:
        memory = java_class(self.view, "java.lang.management.ManagementFactory").getMemoryMXBean()
        heap, rest = memory.getHeapMemoryUsage(), memory.getNonHeapMemoryUsage()
        held = heap.getCommitted() + rest.getCommitted()
        return bool(held < _MOST_BYTES and heap.getUsed() < share * heap.getMax())

    def context(self) -> Any:
        active = self._contexts.getActive()
        return active.get() if active.isDefined() else None


def is_at_rest(context: Any) -> bool:
    if context is None or context.isStopped():
        return True
    running = context.taskScheduler().runningTasksByExecutors().values().mkString("")
    return not running.strip("0") and bool(context.dagScheduler().activeJobs().isEmpty())


def forget_context(jvm: Any) -> None:
    """Drops what Spark and Hadoop keep of a stopped context for as long as the JVM lives."""
    sessions = scala_object(jvm, "org.apache.spark.sql.SparkSession")
    sessions.clearDefaultSession()
    sessions.clearActiveSession()
    scala_object(jvm, "org.apache.spark.sql.execution.datasources.FileStatusCache").resetForTesting()
    # Each keeps the settings, and so the credentials, that it was first opened with.
    java_class(jvm, "org.apache.hadoop.fs.FileSystem").closeAll()
    utils = scala_object(jvm, "org.apache.spark.util.Utils")
    for folder in private_field(utils, "localRootDirs") or ():
        with suppress(OSError):
            shutil.rmtree(folder)
    utils.clearLocalRootDirs()

"""The one SparkContext that the steps share, as the runner holds it."""

from __future__ import annotations

import threading
from typing import Any, Collection

from portfire.driver import references
from portfire.driver.jvm_state import Snapshot, java_class, scala_object
from portfire.driver.steps.tenants import Tenants
from portfire.driver.steps.workers import Workers

_FEWEST_AT_ONCE, _MOST_AT_ONCE = 4, 8


class Application:
    def __init__(self) -> None:
        from pyspark import SparkContext

        SparkContext._ensure_initialized()
        self.jvm: Any = SparkContext._jvm
        self._system = java_class(self.jvm, "java.lang.System")
        self._sessions = java_class(self.jvm, "org.apache.spark.sql.SparkSession")
        cores = java_class(self.jvm, "java.lang.Runtime").getRuntime().availableProcessors()
        self.pools = [f"steps-{n}" for n in range(max(_FEWEST_AT_ONCE, min(cores, _MOST_AT_ONCE)))]
        """One for each step that may run at once."""
        self.context: Any = None
        """The shared one, while there is one."""
        self.launched_with: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        self._listening = threading.Lock()
        self._is_listening = False
        self.tenants = Tenants(self.jvm)

    def start(self) -> None:
        from pyspark import SparkConf, SparkContext

        self.launched_with = dict(SparkConf().getAll())
        self.context = SparkContext.getOrCreate()
        self.settings = dict(self.context._conf.getAll())
        self.scala = self.context._jsc.sc()
        self.is_local = self.scala.isLocal()
        self.workers = Workers(self.context)
        self._tabs = self.scala.ui().get().getTabs().size() if self.scala.ui().isDefined() else 0
        self._sessions.clearDefaultSession()
        # Spark would make each pool on first use, but with a warning.
        in_order = scala_object(self.jvm, "org.apache.spark.scheduler.SchedulingMode").FIFO()
        for name in self.pools if self.scala.getSchedulingMode().toString() == "FAIR" else ():
            pool = java_class(self.jvm, "org.apache.spark.scheduler.Pool")(name, in_order, 0, 1)
            self.scala.taskScheduler().rootPool().addSchedulable(pool)

    def is_alive(self) -> bool:
        """Whether the JVM is."""
        from py4j.protocol import Py4JError

        try:
            self._system.nanoTime()
        except (Py4JError, OSError):
            return False
        return True

    def is_usable(self) -> bool:
        return self.context is not None and not self.scala.isStopped()

    def stop(self) -> None:
        """Stops whichever context there is: the shared one, or one that a step made and left."""
        self.context = None
        active = scala_object(self.jvm, "org.apache.spark.SparkContext").getActive()
        if active.isDefined():
            active.get().stop()

    def forget_default_session(self) -> None:
        """Steps cannot set it, but a library in the JVM may have."""
        self._sessions.clearDefaultSession()

    def drop_second_listener(self, state: Any) -> None:
        """Each SharedState adds a listener and a tab to the UI, and each of them takes in every query."""
        with self._listening:
            is_first, self._is_listening = not self._is_listening, True
            if is_first:
                return
            self.scala.removeSparkListener(state.statusStore().listener().get())
            if self.scala.ui().isDefined():
                pages = self.scala.ui().get()
                while pages.getTabs().size() > self._tabs + 1 and pages.getTabs().last().prefix() == "SQL":
                    pages.detachTab(pages.getTabs().last())

    def unpersist(self, rdds: Collection[int]) -> None:
        for rdd in rdds:
            self.scala.unpersistRDD(rdd, False)

    def release(self, objects: list[str]) -> None:
        if objects:
            references.release(objects, self.jvm)

    def persisted(self) -> set[int]:
        return {int(rdd) for rdd in self.scala.getPersistentRDDs().keys().mkString(" ").split()}


class SharedState:
    """What a step that has the application to itself may change, as it was before."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self._jvm = Snapshot(application.jvm)
        if application.context:
            self._hadoop = application.scala.hadoopConfiguration()
            self._hadoop_was = java_class(application.jvm, "org.apache.hadoop.conf.Configuration")(
                self._hadoop
            )
            self._checkpoints = application.scala.checkpointDir()

    def restore(self) -> None:
        self._jvm.restore()
        if not self._application.is_usable():
            return
        getattr(self._application.scala, "checkpointDir_$eq")(self._checkpoints)
        now, then = self._hadoop.getPropsWithPrefix(""), self._hadoop_was.getPropsWithPrefix("")
        if now.equals(then):
            return
        for key in set(now) - set(then):
            self._hadoop.unset(key)
        for key in then:
            if self._hadoop.getRaw(key) != self._hadoop_was.getRaw(key):
                self._hadoop.set(key, self._hadoop_was.getRaw(key))

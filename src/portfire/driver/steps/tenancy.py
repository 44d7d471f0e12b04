"""Makes pyspark, in a step's process, take the shared context for one of its own.

Only the making and stopping of the JVM's context are replaced. All the rest of a Python SparkContext, such
as its accumulators, is pyspark's own and belongs to this process.
"""

from __future__ import annotations

import atexit
import logging
import os
import re
import shutil
import threading
import uuid
from typing import Any, Callable

from portfire.driver import references, settings
from portfire.driver.jvm_state import java_class
from portfire.driver.steps import workers
from portfire.driver.steps.assignment import Assignment
from portfire.driver.steps.channel import Channel
from portfire.driver.steps.guard import Guard
from portfire.driver.steps.mistakes import asks_for


def move_in(assignment: Assignment, channel: Channel) -> Tenant | None:
    """None for a step that is alone, whose context is its own."""
    from pyspark import SparkConf, SparkContext

    def make_conf(
        make: Any, conf: Any, loadDefaults: bool = True, _jvm: Any = None, _jconf: Any = None
    ) -> None:
        make(conf, loadDefaults, _jvm, _jconf)
        if loadDefaults and _jconf is None and conf._jconf is not None:  # as if they were given with --conf
            conf.setAll(assignment["order"]["session"].items())

    def initialise(initialise: Any, context: Any, *arguments: Any, **options: Any) -> None:
        initialise(context, *arguments, **options)
        context._python_includes.append(assignment["for_workers"])

    wrap(SparkConf, "__init__", make_conf)
    wrap(SparkContext, "_do_init", initialise)
    return None if assignment["alone"] else Tenant(assignment, channel)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a method by one that is given the original first."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))


def _connect() -> None:
    """Now, before a warm engine could lend this process another JVM.

    A SparkConf that is made before pyspark knows of a JVM starts empty, so it learns only when it would have.
    """
    from pyspark import SparkContext

    def ensure(ensure: Any, *arguments: Any, **options: Any) -> None:
        SparkContext._jvm = jvm
        ensure(*arguments, **options)

    SparkContext._ensure_initialized()
    jvm: Any = SparkContext._jvm
    SparkContext._jvm = None
    # The JVM releases an earlier step's callbacks through whichever step is listening now.
    jvm._gateway_client.gateway_property.pool.next_id = uuid.uuid4().int
    logging.getLogger("py4j.java_gateway").addFilter(lambda record: "python proxy" not in str(record.msg))
    wrap(SparkContext, "_ensure_initialized", ensure)


class Tenant:
    def __init__(self, assignment: Assignment, channel: Channel) -> None:
        from pyspark import SparkContext
        from pyspark.sql import SparkSession

        self._assignment = assignment
        self._channel = channel
        self.guard = Guard(channel, assignment["pool"])
        self.has_workers = False
        self._context: Any = None
        """The step's Python context, while that is over the shared one."""
        self._own: dict[str, str] = {}
        """The settings in which the step differs from it."""
        self._cores: int | None = None
        """How many a master that the step names would have had."""
        self._folders: list[str] = []
        _connect()
        wrap(SparkContext, "_initialize_context", self._adopt)
        wrap(SparkContext, "_do_init", self._initialise)
        wrap(SparkContext, "stop", self._stop)
        wrap(SparkSession, "__init__", self._make_session)
        parallelism = vars(SparkContext)["defaultParallelism"].fget
        for name, view in {
            "environment": property(
                self._environment, lambda context, new: vars(context).update(environment=new)
            ),
            "defaultParallelism": property(lambda context: self._cores or parallelism(context)),
        }.items():
            setattr(SparkContext, name, view)
        atexit.register(self._move_out, os.getpid())

    def _adopt(self, make: Any, context: Any, jconf: Any) -> Any:
        known = [self._assignment["launched_with"], self._assignment["settings"]]
        asked = {key: value for key, value in context._conf.getAll() if value != known[0].get(key)}
        answer = self._channel.ask("context", self._lacking(asked))
        if "refusal" in answer:
            raise RuntimeError(f"this step cannot share an application: {answer['refusal']}")
        self.guard.stand_down(not answer)
        if not answer:
            return make(context, jconf)
        self._context, self._own = context, asked
        plain = re.fullmatch(r"local(?:\[([0-9]+)\])?", asked.get("spark.master", ""))
        self._cores = int(plain[1] or 1) if plain and "spark.default.parallelism" not in known[1] else None
        shared = references.borrow(answer["context"], context._jvm).sc()
        self.guard.begin(context._jvm, shared, answer["tag"])
        return java_class(context._jvm, "org.apache.spark.api.java.JavaSparkContext")(shared)

    def _lacking(self, asked: dict[str, str]) -> list[str]:
        """Those of these settings that the shared context does not have, and no session can."""
        shared = self._assignment["settings"]
        return sorted(
            key
            for key, value in asked.items()
            if settings.scope(key) == "application"
            and value != shared.get(key)
            and not (key == "spark.master" and settings.is_harmless_master(value, shared[key]))
        )

    def _initialise(self, initialise: Any, context: Any, *arguments: Any, **options: Any) -> None:
        from pyspark import SparkConf

        initialise(context, *arguments, **options)
        if context is self._context:
            context._conf = SparkConf(_jconf=context._conf._jconf.clone()).setAll(list(self._own.items()))
            self._folders.append(context._temp_dir)

    def _environment(self, context: Any) -> dict[str, str]:
        """pyspark reads it for each function that it sends to workers."""
        environment: dict[str, str] = vars(context)["environment"]
        if context is self._context and workers.VARIABLE not in environment:
            self.has_workers = True
            environment[workers.VARIABLE] = self._channel.ask("workers")
        return environment

    def _make_session(
        self, make: Any, session: Any, sparkContext: Any, jsparkSession: Any = None, options: Any = None
    ) -> None:
        options = dict(options or {})
        is_first = sparkContext is self._context and jsparkSession is None and not self.guard.session
        if is_first:
            for key in self._lacking({key: str(value) for key, value in options.items()}):
                self.guard.reach(asks_for(key), True)
            sized = {"spark.sql.leafNodeDefaultParallelism": str(self._cores)} if self._cores else {}
            options = {**sized, **self._own, **options}
        make(session, sparkContext, jsparkSession, options)
        if is_first:
            self.guard.take_session(session._jsparkSession)

    def _stop(self, stop: Any, context: Any) -> None:
        if context is self._context:
            self._context = self._cores = None
            self.guard.end()
            self._channel.ask("stop")
            context._jsc = None
        # It looks up from its socket only once a second.
        server, context._accumulatorServer = getattr(context, "_accumulatorServer", None), None
        try:
            stop(context)
        finally:
            if server:
                threading.Thread(target=server.shutdown, daemon=True).start()

    def _move_out(self, pid: int) -> None:
        from pyspark import SparkContext

        if os.getpid() != pid:  # a fork of the step's
            return
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
        if SparkContext._jvm:
            self._channel.tell("objects", references.unreleased(SparkContext._jvm))

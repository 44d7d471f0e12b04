"""The half of the local target that works in the caller's process."""

import os

from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.scheduling.demand import Demand
from portfire.spec import policy
from portfire.spec.files import path_of, scheme
from portfire.spec.installation import Submitter
from portfire.spec.job import DEFAULT, JobSpec, Json
from portfire.spec.lingering import most_engines
from portfire.spec.settings import TargetSettings
from portfire.targets.base import Runner, Target
from portfire.targets.local import cluster_mode
from portfire.targets.local.caller import Caller
from portfire.targets.local.command import FOLDER, SPARK_HOME, invocation
from portfire.targets.local.manifests import without_kubernetes

_SHELLS = ("pyspark-shell", "pyspark-shell-main", "sparkr-shell", "sparkr-shell-main", "spark-shell")
_SHELL_CLASS = "org.apache.spark.repl.Main"
_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")
_CLASS_PATH_KEYS = ("spark.jars", "spark.jars.packages", "spark.driver.extraClassPath")


class LocalTarget(Target):
    follows_caller = True

    def prepare(self, spec: JobSpec, settings: TargetSettings, by: Submitter, offline: bool) -> JobSpec:
        if spec.extras:
            spec = without_kubernetes(spec, spec.extras)
        spec = spec.underlaid(settings.conf, "the target's conf")
        if "spark.remote" not in spec.conf:
            # Stated, so that a $MASTER in the shell of a later retry cannot move the job.
            spec = spec.underlaid({"spark.master": "local[*]"}, DEFAULT)
        if spec.in_cluster_mode:
            spec = cluster_mode.prepared(spec)
        if policy.TIME_TO_LIVE in spec.conf:  # it would keep the caller's environment on disk that long
            spec = spec.without(policy.TIME_TO_LIVE).noting(
                f"{policy.TIME_TO_LIVE} has no effect: there is no pod"
            )
        program = by.spark_submit()
        if not offline:
            _require_application(spec, by)
            # A spark-submit without it is a vendor's wrapper, which may find Java in its own way.
            if program.with_name("spark-class").exists():
                _require_java(by)
        wanted, installed = spec.conf.get(policy.SPARK_VERSION), by.spark_version
        if wanted and installed and wanted.split(".")[:2] != installed.split(".")[:2]:
            spec = spec.noting(f"the job asks for Spark {wanted}, and runs on the installed {installed}")
        place = {FOLDER: str(by.folder), SPARK_HOME: str(program.parent.parent)}
        return replace(spec, place=spec.place | place, spark_version=installed)

    def access(self, spec: JobSpec, by: Submitter) -> bytes:
        most_engines(by.environment)  # a bad value is refused here, where it can be said
        return Caller.of(spec, by).packed()

    def check(self, spec: JobSpec) -> None:
        if not all(os.path.isabs(spec.place.get(key, "")) for key in (FOLDER, SPARK_HOME)):
            raise InvalidInput(f"a local job needs the absolute paths place.{FOLDER} and place.{SPARK_HOME}")
        if spec.application in _SHELLS or spec.main_class == _SHELL_CLASS:
            raise InvalidInput(
                f"{spec.application} is an interactive shell, and a job has no standard input;"
                " start the shell itself, such as `pyspark` or `spark-shell`"
            )
        for word in invocation(spec, "")[0]:
            if "\0" in word:
                raise InvalidInput(f"{word!r} holds a NUL character, which no command line can carry")
        if spec.in_cluster_mode:
            cluster_mode.check(spec)

    def demand(self, spec: JobSpec) -> Demand:
        from portfire.targets.local.demand import demand

        return demand(spec)

    def render(self, spec: JobSpec, attempt_id: str) -> Json:
        command, properties = invocation(spec, "spark.properties")
        return {"command": command, "folder": spec.place[FOLDER], "properties": properties}

    def runner(self) -> Runner:
        from portfire.targets.local.run import LocalRunner

        return LocalRunner()


def _require_application(spec: JobSpec, by: Submitter) -> None:
    name = spec.application
    if spec.in_cluster_mode or scheme(name) not in ("file", "local") or name in (*_SHELLS, "spark-internal"):
        return
    # Spark only warns of a missing jar, and people pass a dummy when the class comes from elsewhere.
    if spec.language == "java" and spec.main_class and spec.settings.text(*_CLASS_PATH_KEYS):
        return
    path = by.folder / path_of(name)
    if str(path).startswith(_OWN_DESCRIPTORS):
        raise InvalidInput(f"the application {path} is open to this command alone; save it as a file")
    try:
        path.stat()
    except (OSError, ValueError) as error:
        raise InvalidInput(f"the application {path}: {getattr(error, 'strerror', error)}") from None


def _require_java(by: Submitter) -> None:
    environment = by.spark_environment
    if home := environment.get("JAVA_HOME"):
        if not os.access(by.folder / home / "bin" / "java", os.X_OK):
            raise InvalidInput(f"JAVA_HOME is {home}, which has no bin/java")
    elif not any(os.access(by.folder / entry / "java", os.X_OK) for entry in os.get_exec_path(environment)):
        raise InvalidInput("Spark needs Java, and none is on PATH: install Java 17, or set JAVA_HOME")

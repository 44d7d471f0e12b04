"""Whether a job can run on a warm engine, and what that engine must have been started with."""

import hashlib
import json
import os
import re
from pathlib import Path
from shutil import which

from portfire import __version__
from portfire.driver.warm import settings
from portfire.driver.warm.keeper import ENTRY
from portfire.driver.warm.messages import Plan
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec import policy
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.lingering import idle_seconds, most_engines
from portfire.spec.properties import format_properties, survives_a_file
from portfire.targets.base import Attempt
from portfire.targets.local.caller import Caller
from portfire.targets.local.command import FOLDER, SPARK_HOME, launcher

_PY_FILES = "spark.submit.pyFiles"
_PROVED_VERSIONS = ("3.5.", "4.0.", "4.1.", "4.2.", "4.3.")
_CLASS_PATH = ("spark.jars.packages", "spark.driver.extraClassPath", "spark.driver.defaultExtraClassPath")
_NOT_FOR_ENGINES = (*_CLASS_PATH, "spark.remote", "spark.plugins", "spark.kerberos.principal")
_COLD_VARIABLES = ("SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED", "HADOOP_TOKEN_FILE_LOCATION")
_JAVA_OPTIONS = ("spark.driver.extraJavaOptions", "spark.driver.defaultJavaOptions")
_JAVA_VARIABLES = ("SPARK_SUBMIT_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_WATCHING_THE_JVM = re.compile(r"-(javaagent|agentlib|agentpath|Xlog|Xrun|verbose|XX:StartFlightRecording)")
_FOLDER_VARIABLES = ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR")
_BOOKKEEPING = ("OLDPWD", "SHLVL")
"""A shell changes these as it goes. It drops `_` before it starts Java."""
_NOT_A_PLAIN_PATH = re.compile(r"[:#%*?{}\[\]\\]|^\s|\s$")


def plan(attempt: Attempt, caller: Caller, cold_command: list[str]) -> Plan | str:
    """How the job gets an engine, or why it cannot."""
    spec, environment = attempt.spec, caller.variables
    by = Submitter(Path(spec.place[FOLDER]), environment)
    if reason := why_cold(spec):
        return reason
    try:
        if reason := _why_cold_here(spec, by):
            return reason
        own = {k: v for k, v in spec.conf.items() if settings.varies_by_job(k) and survives_a_file(v)}
        command, properties = launcher(spec.without(*own, _PY_FILES))
        identity = [
            __version__,
            ENTRY,
            command,
            sorted(properties.items()),
            caller.umask,
            _surroundings(spec, by),
        ]
        return {
            "root": str(Home.of_attempt(attempt.folder).engines),
            "key": hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32],
            "command": command,
            "properties": format_properties(properties),
            "most_engines": most_engines(environment),
            "idle_seconds": idle_seconds(environment),
            "may_wait": policy.TIMEOUT not in spec.conf,
            "job": {
                "id": attempt.job_id,
                "script": spec.application,
                "arguments": spec.arguments,
                "py_files": spec.settings.listed(_PY_FILES),
                "settings": own,
                "variables": {name: environment[name] for name in _BOOKKEEPING if name in environment},
                "cold_command": cold_command[: -1 - len(spec.arguments)],
                "environment": environment,
            },
        }
    except (InvalidInput, OSError):
        return "its surroundings could not be read"


def why_cold(spec: JobSpec) -> str | None:
    if spec.settings.flag(policy.COLD):
        return "it asked to"
    if spec.language != "python" or spec.main_class:
        return "it is not a Python script"
    if spec.proxy_user or spec.in_cluster_mode:
        return "it has a proxy user" if spec.proxy_user else "it is in cluster mode"
    if not (spec.spark_version or "").startswith(_PROVED_VERSIONS):
        return f"engines are not proved on Spark {spec.spark_version or 'of an unknown version'}"
    if key := settings.lasting(spec.conf) or next(filter(spec.conf.get, _NOT_FOR_ENGINES), None):
        return "its master is not local" if key == "spark.master" else f"it sets {key}"
    if spec.conf.get("spark.api.mode", "").lower() == "connect":
        return "it uses Spark Connect"
    words = [spec.application, *spec.arguments, *spec.conf.values()]
    if any(re.search("[\r\ud800-\udfff]", word) for word in words):
        return "its command has characters that spark-submit would change"
    return None


def _why_cold_here(spec: JobSpec, by: Submitter) -> str | None:
    if not most_engines(by.environment):
        return "PORTFIRE_ENGINES is 0"
    if not _is_sparks_own(Path(spec.place[SPARK_HOME], "bin", "spark-submit")):
        return "its spark-submit is not Spark's own"
    if name := next(filter(by.spark_environment.get, _COLD_VARIABLES), None):
        return f"it has {name} set"
    if _WATCHING_THE_JVM.search(_java_options(spec, by)):
        return "its Java options watch the JVM"
    for name in (spec.application, *spec.settings.listed(_PY_FILES)):
        if _NOT_A_PLAIN_PATH.search(name) or not (by.folder / name).is_file():
            return "its script or py-files are not plain files"
    for name in (*spec.settings.listed("spark.files"), *spec.settings.listed("spark.archives")):
        if (
            _NOT_A_PLAIN_PATH.search(name.partition("#")[0])
            or not (by.folder / name.partition("#")[0]).exists()
        ):
            return "its files or archives are not plain files"
    return None


def _is_sparks_own(program: Path) -> bool:
    lines = [line.strip() for line in program.read_bytes()[:8192].splitlines()]
    commands = [line for line in lines if line and not line.startswith(b"#")]
    return 0 < len(commands) <= 5 and commands[-1].endswith(b'org.apache.spark.deploy.SparkSubmit "$@"')


def _java_options(spec: JobSpec, by: Submitter) -> str:
    options = [*map(spec.conf.get, _JAVA_OPTIONS), *map(by.spark_environment.get, _JAVA_VARIABLES)]
    return " ".join(filter(None, options))


def _surroundings(spec: JobSpec, by: Submitter) -> list[object]:
    """The variables, and the state of the files, that a JVM and its Python read as they start."""
    environment, home = by.spark_environment, Path(spec.place[SPARK_HOME])
    variables = {name: name in _BOOKKEEPING or value for name, value in environment.items() if name != "_"}
    python = (
        spec.settings.text("spark.pyspark.driver.python", "spark.pyspark.python")
        or environment.get("PYSPARK_DRIVER_PYTHON")
        or environment.get("PYSPARK_PYTHON", "python3")
    )
    java = f"{environment['JAVA_HOME']}/bin/java" if environment.get("JAVA_HOME") else "java"
    path = os.pathsep.join(str(by.folder / entry) for entry in os.get_exec_path(environment))
    files = [which(name, path=path) or name if os.sep not in name else name for name in (python, java)]
    files += ["/etc/localtime", "/etc/hosts"]
    files += [word.removeprefix("file:") for word in re.split(r"[\s='\"@]+", _java_options(spec, by))]
    folders = [home / "jars", home / "bin", by.conf_folder]
    folders += [by.folder / environment[name] for name in _FOLDER_VARIABLES if environment.get(name)]
    files += [entry.path for each in folders if each and each.is_dir() for entry in os.scandir(each)]
    files = sorted(os.path.join(by.folder, name) for name in files)
    # spark-submit follows links in these names once, as it starts.
    named = [*spec.settings.listed("spark.files"), *spec.settings.listed("spark.archives")]
    return [
        sorted(variables.items()),
        [str(by.folder), *settings.stamp(str(by.folder))[:2]],
        [(name, settings.stamp(name)) for name in files if os.path.isfile(name)],
        [os.path.realpath(by.folder / name.partition("#")[0]) for name in named],
    ]

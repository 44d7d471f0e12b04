"""A spark-submit command line, merged with its files and variables in Spark's order of precedence."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.spec import policy
from portfire.spec.files import read_text
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.properties import parse_properties


class Flag(Struct, frozen=True):
    """An option that stands for one setting."""

    key: str
    metavar: str
    help: str


SPARK_FLAGS = {
    "--master": Flag("spark.master", "URL", "local[*] (default), k8s://..., yarn or spark://..."),
    "--deploy-mode": Flag("spark.submit.deployMode", "MODE", "client (default) or cluster."),
    "--name": Flag("spark.app.name", "NAME", "The job's name."),
    "--jars": Flag("spark.jars", "LIST", "Jars for the driver's and executors' class paths."),
    "--packages": Flag("spark.jars.packages", "LIST", "Maven coordinates of jars."),
    "--exclude-packages": Flag("spark.jars.excludes", "LIST", "Dependencies of --packages to leave out."),
    "--repositories": Flag("spark.jars.repositories", "LIST", "More repositories for --packages."),
    "--py-files": Flag("spark.submit.pyFiles", "LIST", ".py, .zip or .egg files for the Python path."),
    "--files": Flag("spark.files", "LIST", "Files for each executor's working folder."),
    "--archives": Flag("spark.archives", "LIST", "Archives to unpack there."),
    "--driver-memory": Flag("spark.driver.memory", "SIZE", "The driver's heap."),
    "--driver-cores": Flag("spark.driver.cores", "N", "The driver's cores, in cluster mode."),
    "--driver-java-options": Flag("spark.driver.extraJavaOptions", "TEXT", "Options for the driver's JVM."),
    "--driver-library-path": Flag(
        "spark.driver.extraLibraryPath", "PATH", "Native libraries for the driver."
    ),
    "--driver-class-path": Flag("spark.driver.extraClassPath", "PATH", "Added to the driver's class path."),
    "--driver-default-class-path": Flag("spark.driver.defaultExtraClassPath", "PATH", "Its default entries."),
    "--executor-memory": Flag("spark.executor.memory", "SIZE", "Each executor's heap."),
    "--executor-cores": Flag("spark.executor.cores", "N", "Each executor's cores."),
    "--num-executors": Flag("spark.executor.instances", "N", "How many executors to start."),
    "--total-executor-cores": Flag("spark.cores.max", "N", "Cores in all, on a standalone cluster."),
    "--principal": Flag("spark.kerberos.principal", "NAME", "The Kerberos principal."),
    "--keytab": Flag("spark.kerberos.keytab", "FILE", "The principal's keytab."),
    "--remote": Flag("spark.remote", "URL", "A Spark Connect server to run against."),
}
PORTFIRE_FLAGS = {
    "--target": Flag(policy.TARGET, "NAME", "Where to run: a target of the settings file, or local."),
    "--queue": Flag(policy.QUEUE, "NAME", "The job's queue; with --master yarn, YARN's."),
    "--priority": Flag(policy.PRIORITY, "N", "The job's priority."),
    "--preset": Flag(policy.PRESET, "LIST", "Named groups of settings."),
    "--retries": Flag(policy.RETRIES, "N", "How often to run the job again if it fails (default 0)."),
    "--timeout": Flag(policy.TIMEOUT, "DURATION", "Stop a run that takes longer, such as 90s or 2h."),
}
FLAGS = SPARK_FLAGS | PORTFIRE_FLAGS

# Spark's launcher turns these into `--conf` where they stand, so a later `--conf` beats them.
_READ_BY_LAUNCHER = (
    "--driver-memory",
    "--driver-java-options",
    "--driver-library-path",
    "--driver-class-path",
    "--driver-default-class-path",
)

_VARIABLES = {
    "MASTER": "spark.master",
    "DEPLOY_MODE": "spark.submit.deployMode",
    "SPARK_REMOTE": "spark.remote",
    "SPARK_DRIVER_MEMORY": "spark.driver.memory",
    "SPARK_EXECUTOR_MEMORY": "spark.executor.memory",
    "SPARK_EXECUTOR_CORES": "spark.executor.cores",
}


class CommandLine(Struct, kw_only=True):
    flags: Mapping[str, str] = {}
    """Values of the options in `FLAGS`."""
    conf: Sequence[str] = ()
    properties_file: str | None = None
    extra_properties_files: Sequence[str] = ()
    load_spark_defaults: bool = False
    supervise: bool = False
    cold: bool = False
    main_class: str | None = None
    proxy_user: str | None = None
    typed: Sequence[str] = ()
    """The words before the application, for the few options whose place among them matters."""


def from_command_line(
    line: CommandLine, application: str, arguments: Sequence[str], by: Submitter
) -> JobSpec:
    spec = JobSpec(application=application, arguments=list(arguments))
    for variable, key in _VARIABLES.items():
        if value := by.spark_environment.get(variable):
            spec = spec.overlaid({key: value}, f"${variable}")
    return with_options(spec, line, by, load_defaults=line.properties_file is None)


def with_options(spec: JobSpec, line: CommandLine, by: Submitter, load_defaults: bool) -> JobSpec:
    """The job under everything that the command line gives."""
    for values, origin in _layers(line, by, load_defaults or line.load_spark_defaults):
        spec = spec.overlaid(
            {key: value for key, value in values.items() if key.startswith("spark.")}, origin
        )
        if foreign := [key for key in values if not key.startswith("spark.")]:
            spec = spec.noting(f"{origin}: Spark ignores keys outside `spark.`: {', '.join(foreign)}")
    return replace(
        spec, main_class=line.main_class or spec.main_class, proxy_user=line.proxy_user or spec.proxy_user
    )


def _layers(line: CommandLine, by: Submitter, load_defaults: bool) -> Iterator[tuple[Mapping[str, str], str]]:
    """Weakest first."""
    files = [by.folder / name for name in (line.properties_file, *line.extra_properties_files) if name]
    if load_defaults and by.conf_folder and (defaults := by.conf_folder / "spark-defaults.conf").is_file():
        files.insert(0, defaults)
    for file in files:
        yield _read_properties(file), str(file)
    yield dict(map(_pair, line.conf)), "--conf"
    for flag, value in line.flags.items():
        if not _overruled(flag, line.typed):
            yield {FLAGS[flag].key: value}, flag
    if line.cold:
        yield {policy.COLD: "true"}, "--cold"
    if line.supervise:
        yield {"spark.driver.supervise": "true"}, "--supervise"


def _overruled(flag: str, typed: Sequence[str]) -> bool:
    names = (word.removeprefix("--conf=").partition("=")[0] for word in reversed(typed))
    return (
        flag in _READ_BY_LAUNCHER and next((n for n in names if n in (flag, FLAGS[flag].key)), flag) != flag
    )


def _read_properties(file: Path) -> dict[str, str]:
    return parse_properties(read_text(file), str(file))


def _pair(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise InvalidInput(f"--conf takes KEY=VALUE, and {setting!r} has no `=`")
    return key, value

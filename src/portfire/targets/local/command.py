"""Turns a job back into a spark-submit command line."""

from portfire.spec import policy
from portfire.spec.command_line import SPARK_FLAGS
from portfire.spec.job import JobSpec
from portfire.spec.properties import survives_a_file
from portfire.targets.local import cluster_mode

FOLDER = "folder"
SPARK_HOME = "sparkHome"
"""The keys of `JobSpec.place`."""

_FLAG_OF = {flag.key: name for name, flag in SPARK_FLAGS.items()}


def invocation(spec: JobSpec, properties_file: str) -> tuple[list[str], dict[str, str]]:
    """The command, and the settings that it expects in `properties_file`.

    The file is named even when empty: that keeps Spark from reading spark-defaults.conf, which the job
    already holds if it should.
    """
    (program, *options), properties = launcher(spec)
    command = [program, "--properties-file", properties_file, *options, spec.application, *spec.arguments]
    return command, properties


def launcher(spec: JobSpec) -> tuple[list[str], dict[str, str]]:
    """spark-submit with the job's options, and the settings that are left for a file."""
    command = [f"{spec.place[SPARK_HOME]}/bin/spark-submit"]
    properties = {}
    for key, value in (spec.conf | cluster_mode.waiting(spec)).items():
        origin, flag = spec.origins.get(key, ""), _FLAG_OF.get(key)
        if key.startswith(f"{policy.PREFIX}."):
            continue
        # A flag is not just its setting: Spark drops `--num-executors` on a local master, for one.
        # It treats variables such as $SPARK_EXECUTOR_MEMORY as it does flags.
        if flag and (origin == flag or origin.startswith("$")):
            command += [flag, value]
        elif origin == "--supervise":
            command.append(origin)
        elif survives_a_file(value):
            properties[key] = value
        else:
            command += ["--conf", f"{key}={value}"]
    for option, given in (("--class", spec.main_class), ("--proxy-user", spec.proxy_user)):
        if given:
            command += [option, given]
    return command, properties

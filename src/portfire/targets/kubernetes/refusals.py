"""What cannot run on Kubernetes. Told without building, so that the client can afford to ask."""

import re

from portfire.errors import InvalidInput
from portfire.spec import units
from portfire.spec.conf import K8S, Conf
from portfire.spec.footprint import footprint, spark_release
from portfire.spec.job import ROLES, SHELLS, JobSpec
from portfire.targets.kubernetes import keys
from portfire.targets.kubernetes.names import APP_ID_LABEL, ATTEMPT_LABEL, JOB_LABEL

_CLIENT_MODE = "use --deploy-mode client, which runs the real spark-submit"
_SERVERS = {
    "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver": "the SQL shell",
    "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2": "the Thrift server",
    "org.apache.spark.sql.connect.service.SparkConnectServer": "the Connect server",
}
_MEMORY = re.compile(
    r"spark\.((driver|executor)\.(pyspark\.)?(minM|m)emory(Overhead)?|memory\.offHeap\.size)"
)
_RESERVED_LABELS = (APP_ID_LABEL, "spark-app-name", "spark-role", "spark-version", JOB_LABEL, ATTEMPT_LABEL)


def refuse_unsupported(spec: JobSpec) -> None:
    _application(spec)
    _steps(spec.settings)
    _pods(spec)
    _sizes(spec)
    _kerberos(spec)


def _application(spec: JobSpec) -> None:
    conf = spec.settings
    if what := ("a shell" if spec.application in SHELLS else _SERVERS.get(spec.main_class or "")):
        raise InvalidInput(f"Spark does not run {what} in cluster mode; {_CLIENT_MODE}")
    if spec.language == "java" and not spec.main_class:
        raise InvalidInput(
            f"{spec.application} needs --class (in a manifest, spec.mainClass): it does not end in .py or .R,"
            " and a main class is looked up only in a jar on this machine"
        )
    if "spark.remote" in conf:
        raise conf.invalid("spark.remote", "cannot be combined with a Kubernetes master")
    if "spark.driver.bindAddress" in conf:
        raise conf.invalid("spark.driver.bindAddress", "cannot be set: the driver binds to its pod's address")
    if spec.language == "python" and conf.text(f"{K8S}.pyspark.pythonVersion") not in (None, "3"):
        raise conf.invalid(f"{K8S}.pyspark.pythonVersion", "must be 3: Spark runs no other Python")


def _steps(conf: Conf) -> None:
    for step in conf.listed(keys.FEATURE_STEPS):
        if step != keys.VOLCANO_STEP:
            raise conf.invalid(
                keys.FEATURE_STEPS,
                f"names {step}, which needs a JVM to run; make its changes in {K8S}.driver.podTemplateFile",
            )
    if (step := f"{keys.STEP_PACKAGE}.BasicDriverFeatureStep") in conf.listed(keys.EXCLUDED_STEPS):
        raise conf.invalid(keys.EXCLUDED_STEPS, f"names {step}, without which there is no driver pod")


def _pods(spec: JobSpec) -> None:
    conf, sizes = spec.settings, footprint(spec)
    for role, size in zip(ROLES, (sizes.driver, sizes.executor), strict=True):
        if not conf.text(f"{K8S}.{role}.container.image", keys.IMAGE):
            raise InvalidInput(
                f"the {role} has no image: set {keys.IMAGE}, a manifest's spec.image or the target's image"
            )
        limit = f"{K8S}.{role}.limit.cores"
        if conf.parsed(limit, units.quantity, size.cpu) < size.cpu:
            raise conf.invalid(limit, f"is less than the {float(size.cpu):g} cores that the {role} requests")
        for label in _RESERVED_LABELS:
            if f"{K8S}.{role}.label.{label}" in conf:
                raise conf.invalid(f"{K8S}.{role}.label.{label}", "cannot be set: that label is reserved")
        template = f"{K8S}.{role}.podTemplateFile"
        if template in conf and spec.extras:
            raise conf.invalid(template, f"cannot be used in a manifest; put the pod in spec.{role}.template")
        if template in conf and role not in spec.templates:
            raise conf.invalid(template, "names a file that was not sent with the job")


def _sizes(spec: JobSpec) -> None:
    if spark_release(spec) >= (4, 2):
        return
    for key, value in spec.conf.items():
        if _MEMORY.fullmatch(key) and (size := re.fullmatch(r"([0-9]+[kmgtp])ib?", value.strip().lower())):
            raise spec.settings.invalid(key, f"is {value}, which Spark reads only from 4.2; write {size[1]}")


def _kerberos(spec: JobSpec) -> None:
    conf = spec.settings
    keytab, principal = conf.text(*keys.KEYTABS), conf.text(*keys.PRINCIPALS)
    if principal and spec.proxy_user:
        raise InvalidInput("--proxy-user cannot be combined with --principal")
    for first, second, has_first, has_second in (
        (keys.KEYTAB, keys.PRINCIPAL, keytab, principal),
        (keys.TOKEN_SECRET, keys.TOKEN_ITEM, conf.text(keys.TOKEN_SECRET), conf.text(keys.TOKEN_ITEM)),
    ):
        if bool(has_first) != bool(has_second):
            given, missing = (first, second) if has_first else (second, first)
            raise conf.invalid(given, f"needs {missing} as well")
    if keys.KRB5_FILE in conf and keys.KRB5_CONFIG_MAP in conf:
        raise conf.invalid(keys.KRB5_FILE, f"cannot be combined with {keys.KRB5_CONFIG_MAP}")
    if spec.hadoop_files is not None and keys.HADOOP_CONFIG_MAP in conf:
        raise conf.invalid(keys.HADOOP_CONFIG_MAP, "cannot be combined with $HADOOP_CONF_DIR; unset one")
    # A manifest has no submitter, so there is no ticket cache that it could be counting on.
    if not (keytab or keys.TOKEN_SECRET in conf or spec.extras) and _uses_kerberos(spec):
        raise InvalidInput(
            "hadoop.security.authentication is kerberos, and making delegation tokens from your ticket cache"
            f" needs a JVM; give --keytab and --principal, or a Secret of tokens in {keys.TOKEN_SECRET}"
        )


def _uses_kerberos(spec: JobSpec) -> bool:
    if stated := spec.conf.get("spark.hadoop.hadoop.security.authentication"):
        return stated.strip().lower() == "kerberos"
    site = re.sub("(?s)<!--.*?-->", "", (spec.hadoop_files or {}).get("core-site.xml", ""))
    return any(
        re.search(r">\s*hadoop\.security\.authentication\s*<", entry)
        and re.search(r"(?i)>\s*kerberos\s*<", entry)
        for entry in site.split("</property>")
    )

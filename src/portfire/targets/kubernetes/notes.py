"""What a job asks of Kubernetes and will not get."""

from collections.abc import Iterator

from portfire.spec.conf import K8S
from portfire.spec.footprint import spark_release
from portfire.spec.job import ROLES, JobSpec
from portfire.spec.templates import wanted_container
from portfire.targets.kubernetes import keys

_NO_EFFECT = {
    "spark.driver.host": "the driver is reached through its Service",
    "spark.cores.max": "use --num-executors",
    "spark.driver.supervise": "use --retries",
}
_SINCE = {
    "spark.driver.minMemoryOverhead": (4, 0),
    "spark.executor.minMemoryOverhead": (4, 0),
    keys.EXCLUDED_STEPS: (4, 1),
    f"{K8S}.driver.service.publishNotReadyAddresses": (4, 3),
    f"{K8S}.securityContext.allowPrivilegeEscalation": (4, 3),
}
_GANG_OPTIONS = {
    "volcano": ("queue", "priorityClassName", "resources"),
    "yunikorn": ("queue",),
    **dict.fromkeys(keys.COSCHEDULERS, ("resources",)),
}


def unused_settings(spec: JobSpec) -> Iterator[str]:
    conf = spec.settings
    if spark_release(spec) < (3, 0):
        yield f"the driver is built as for Spark 3, which an image of Spark {spec.spark_version} may not run"
    for key, instead in _NO_EFFECT.items():
        if key in conf:
            yield f"{key} has no effect on Kubernetes: {instead}"
    for key, release in _SINCE.items():
        if key in conf and spark_release(spec) < release:
            yield f"{key} has no effect before Spark {release[0]}.{release[1]}; this is {spec.spark_version}"
    own = [
        setting
        for setting in ("oauthToken", *keys.CREDENTIAL_FILES)
        if f"{keys.DRIVER_AUTH}.{setting}" in conf
    ]
    if own and keys.SERVICE_ACCOUNT in conf:
        yield f"{keys.SERVICE_ACCOUNT} does not apply to the driver, since {keys.DRIVER_AUTH}.{own[0]} is set"
    for role in ROLES:
        if conf.under(f"{K8S}.{role}.volumes"):
            from portfire.targets.kubernetes.steps.volumes import unread_settings

            yield from unread_settings(conf, role)
        containers = spec.templates.get(role, {}).get("spec", {}).get("containers", ())
        wanted = wanted_container(conf, role)
        if wanted and containers and all(each.get("name") != wanted for each in containers):
            yield f"the {role}'s pod template has no container {wanted}, so Spark runs in its first"
    if gang := spec.extras and spec.extras.gang:
        given = {"queue": gang.queue, "priorityClassName": gang.priority_class, "resources": gang.resources}
        for option, value in given.items():
            if value and option not in _GANG_OPTIONS.get(gang.scheduler, ()):
                yield f"spec.batchSchedulerOptions.{option} has no effect with {gang.scheduler}"

"""Fits a SparkApplication to spark-submit, saying what only Portfire's Kubernetes target would honour."""

from msgspec.structs import replace

from portfire.spec.conf import K8S
from portfire.spec.job import Extras, JobSpec


def without_kubernetes(spec: JobSpec, extras: Extras) -> JobSpec:
    if spec.master.startswith("k8s:") and spec.origins.get("spark.master") not in ("--master", "--conf"):
        spec = spec.without("spark.master")
    if not spec.master or spec.master.startswith("local"):
        # A manifest has no other mode to choose.
        spec = spec.without("spark.submit.deployMode")
    settings = [key for key in spec.conf if key.startswith(f"{K8S}.") and not spec.master.startswith("k8s:")]
    variables = [variable.get("name", "") for variable in extras.driver_env]
    monitoring = [key for key, origin in spec.origins.items() if origin.endswith("spec.monitoring")]
    for key in monitoring:
        # The exporter's jar and rules are in the image, and a JVM does not start without its agent.
        options = spec.conf[key].rpartition("-javaagent:")[0].strip()
        spec = spec.overlaid({key: options}, "the manifest") if options else spec.without(key)
    parts = {
        f"the {K8S}.* settings (image, namespace, labels, secrets, envVars)": settings,
        "the pods' own fields (volumes, sidecars, placement)": spec.templates or extras.driver_sidecars,
        f"the driver's env ({', '.join(variables)})": variables,
        "Services and Ingresses": extras.objects,
        "monitoring": monitoring,
        "sparkConfigMap": extras.spark_config_map,
        "the driver's memoryLimit": extras.driver_memory_limit,
        "batchScheduler": extras.gang,
    }
    left_out = "; ".join(part for part, present in parts.items() if present)
    spec = replace(spec.without(*settings), templates={}, extras=None)
    return spec.noting(f"left out, as they need a Kubernetes target: {left_out}") if left_out else spec

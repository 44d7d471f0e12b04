"""`spec.monitoring`: Spark's metrics through the Prometheus JMX exporter."""

import json

from portfire.spec.conf import K8S
from portfire.spec.job import JobSpec, Json, Role
from portfire.spec.manifest.companions import APP_NAME_LABEL, object_name
from portfire.spec.manifest.models import Monitoring
from portfire.spec.templates import append, container_name, mount, spark_container

_FOLDER = "/etc/metrics/conf"
_METRICS_PROPERTIES = "".join(
    f"{key}.class=org.apache.spark.metrics.{name}\n"
    for key, name in (
        ("*.sink.jmx", "sink.JmxSink"),
        ("driver.source.jvm", "source.JvmSource"),
        ("executor.source.jvm", "source.JvmSource"),
    )
)


def monitored(spec: JobSpec, monitoring: Monitoring, source: str) -> JobSpec:
    assert spec.extras
    exporter, app_name = monitoring.prometheus, spec.extras.name
    files = {}
    if not monitoring.metrics_properties_file:
        files["metrics.properties"] = monitoring.metrics_properties or _METRICS_PROPERTIES
    if exporter and not exporter.config_file:
        files["prometheus.yaml"] = exporter.configuration or _exporter_configuration()
    config_map = object_name(app_name, "prom-conf")
    if files:
        metadata = {"name": config_map, "labels": {APP_NAME_LABEL: app_name}}
        spec.extras.objects.append(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files}
        )
    settings = {
        # Spark expands the reference, and by then the namespace is always set.
        "spark.metrics.namespace": f"{spec.conf.get(f'{K8S}.namespace', f'${{{K8S}.namespace}}')}.{app_name}",
        "spark.metrics.conf": monitoring.metrics_properties_file or f"{_FOLDER}/metrics.properties",
    }
    exposed: dict[Role, bool] = {
        "driver": monitoring.expose_driver_metrics,
        "executor": monitoring.expose_executor_metrics,
    }
    for role, expose in exposed.items():
        pod = spec.templates[role]
        container = spark_container(pod, container_name(role))
        if files:
            volume = {"name": object_name(config_map, "vol"), "configMap": {"name": config_map}}
            mount(pod["spec"], container, volume, _FOLDER, readOnly=True)
        if expose and exporter:
            append(
                container,
                "ports",
                {"name": exporter.port_name, "containerPort": exporter.port, "protocol": "TCP"},
            )
            rules = exporter.config_file or f"{_FOLDER}/prometheus.yaml"
            options = f"spark.{role}.extraJavaOptions"
            agent = f"-javaagent:{exporter.jmx_exporter_jar}={exporter.port}:{rules}"
            settings[options] = f"{spec.conf.get(options, '')} {agent}".strip()
            for name, value in (("scrape", "true"), ("port", str(exporter.port)), ("path", "/metrics")):
                settings[f"{K8S}.{role}.annotation.prometheus.io/{name}"] = value
        elif expose:
            spec = spec.noting(f"{source}: {role} metrics are not exposed without spec.monitoring.prometheus")
    return spec.overlaid(settings, f"{source}: spec.monitoring")


def _exporter_configuration() -> str:
    """Rules that give Spark's metrics the names and labels that dashboards made for Kubeflow query."""

    def rule(bean: str, attribute: str, name: str, **labels: str) -> Json:
        return {
            "pattern": rf"metrics<name=([^.]+)\.([^.]+)\.{bean}(?:, type=\w+)?><>{attribute}",
            "name": f"spark_{name}_count" if attribute == "Count" else f"spark_{name}",
            "type": "COUNTER" if attribute == "Count" else "GAUGE",
            "labels": {"app_namespace": "$1", "app_id": "$2", **labels},
        }

    metric = r"([^,>]+)"
    rules = [
        rule(rf"driver\.[^,>]+\.StreamingMetrics\.streaming\.{metric}", "Value", "streaming_driver_$3"),
        rule(
            rf"driver\.spark\.streaming\.([^,>]+)\.{metric}",
            "Value",
            "structured_streaming_driver_$4",
            query_name="$3",
        ),
    ]
    for attribute in ("Value", "Count"):
        rules += [
            rule(rf"(\w+)\.executor\.{metric}", attribute, "executor_$4", executor_id="$3"),
            rule(rf"driver\.{metric}", attribute, "driver_$3"),
            rule(rf"(\d+)\.{metric}", attribute, "executor_$4", executor_id="$3"),
        ]
    return json.dumps({"lowercaseOutputName": True, "attrNameSnakeCase": True, "rules": rules}, indent=1)

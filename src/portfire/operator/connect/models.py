"""The fields of `sparkoperator.k8s.io/v1alpha1` SparkConnect."""

from typing import Annotated

from msgspec import field

from portfire.kube.objects import Record
from portfire.spec.job import Json
from portfire.spec.manifest.models import Count, DynamicAllocation, Model, Positive
from portfire.spec.shapes import kubernetes

PROVISIONING = "Provisioning"
READY = "Ready"
NOT_READY = "NotReady"
FAILED = "Failed"


class RoleSpec(Model):
    cores: Positive | None = None
    memory: str | None = None
    template: Annotated[Json, kubernetes("Pod")] | None = None


class Service(Model):
    api_version: str = "v1"
    kind: str = "Service"
    metadata: Annotated[Json, kubernetes("ObjectMeta")] = field(default_factory=dict)
    spec: Json = field(default_factory=dict)
    status: Json | None = None
    """Go clients send an empty one."""


class ServerSpec(RoleSpec):
    service: Service = field(default_factory=Service)


class ExecutorSpec(RoleSpec):
    instances: Count | None = None


class ConnectSpec(Model):
    spark_version: str = ""
    image: str | None = None
    spark_conf: dict[str, str] = field(default_factory=dict)
    hadoop_conf: dict[str, str] = field(default_factory=dict)
    server: ServerSpec = field(default_factory=ServerSpec)
    executor: ExecutorSpec = field(default_factory=ExecutorSpec)
    dynamic_allocation: DynamicAllocation = field(default_factory=DynamicAllocation)


class Condition(Record, frozen=True, omit_defaults=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str = ""
    observed_generation: int = 0


class Server(Record, frozen=True, omit_defaults=True):
    pod_name: str = ""
    pod_ip: str = ""
    service_name: str = ""


class Status(Record, frozen=True, omit_defaults=True):
    state: str = ""
    conditions: list[Condition] = field(default_factory=list)
    server: Server = Server()
    executors: dict[str, int] = field(default_factory=dict)
    start_time: str | None = None
    last_update_time: str | None = None

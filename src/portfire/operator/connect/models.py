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


class ServerSpec(RoleSpec):
    service: Json | None = None


class ExecutorSpec(RoleSpec):
    instances: Count | None = None


class ConnectSpec(Model):
    spark_version: str = ""
    image: str | None = None
    spark_conf: dict[str, str] = {}
    hadoop_conf: dict[str, str] = {}
    server: ServerSpec = field(default_factory=ServerSpec)
    executor: ExecutorSpec = field(default_factory=ExecutorSpec)
    dynamic_allocation: DynamicAllocation = field(default_factory=DynamicAllocation)


class Condition(Record, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str = ""
    observed_generation: int = 0


class Server(Record, frozen=True):
    pod_name: str = ""
    pod_ip: str = ""
    service_name: str = ""


class Status(Record, frozen=True):
    state: str = ""
    conditions: list[Condition] = []
    server: Server = Server()
    executors: dict[str, int] = {}
    start_time: str | None = None
    last_update_time: str | None = None

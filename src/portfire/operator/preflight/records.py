"""The parts of Kubeflow's installation that are read."""

from msgspec import field

from portfire.kube.objects import Object, Record
from portfire.operator.claims import AnnotatedMeta
from portfire.operator.resources import Namespaced


class Container(Record, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _PodSpec(Record, frozen=True):
    containers: tuple[Container, ...] = ()


class _Template(Record, frozen=True):
    spec: _PodSpec


class _Replicas(Record, frozen=True):
    replicas: int = 0


class _DeploymentSpec(_Replicas, frozen=True, kw_only=True):
    template: _Template


class Deployment(Namespaced, frozen=True):
    spec: _DeploymentSpec
    status: _Replicas = _Replicas()


class Installed(Object, frozen=True):
    metadata: AnnotatedMeta


class _Requirement(Record, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(Record, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[_Requirement, ...] = ()

    def __str__(self) -> str:
        """As a query's `labelSelector`."""
        return ",".join([*map("=".join, self.match_labels.items()), *map(str, self.match_expressions)])


class Webhook(Record, frozen=True):
    name: str
    namespace_selector: Selector = Selector()


class WebhookConfiguration(Namespaced, frozen=True):
    webhooks: tuple[Webhook, ...] = ()

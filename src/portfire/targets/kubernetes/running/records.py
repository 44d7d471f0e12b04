"""The little that is kept of pods, events and supports."""

from datetime import datetime

from msgspec import field

from portfire.kube.objects import Meta, Object, Record
from portfire.targets.kubernetes.names import APP_ID_LABEL, ATTEMPT_LABEL, JOB_LABEL


class Labels(Record, frozen=True):
    job: str = field(default="", name=JOB_LABEL)
    attempt: str = field(default="", name=ATTEMPT_LABEL)
    app_id: str = field(default="", name=APP_ID_LABEL)
    role: str = field(default="", name="spark-role")


class State(Record, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class States(Record, frozen=True):
    waiting: State | None = None
    running: State | None = None
    terminated: State | None = None


class Container(Record, frozen=True):
    name: str = ""
    image: str = ""
    state: States = States()
    last_state: States = States()


class Condition(Record, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class PodMeta(Meta, frozen=True):
    labels: Labels = Labels()
    deletion_grace_period_seconds: int | None = None


class Named(Record, frozen=True):
    name: str


class PodSpec(Record, frozen=True):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Named, ...] = ()
    containers: tuple[Named, ...] = ()


class PodStatus(Record, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[Container, ...] = ()
    container_statuses: tuple[Container, ...] = ()


class Pod(Object, frozen=True):
    metadata: PodMeta
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    def container(self, name: str) -> Container:
        return next((each for each in self.status.container_statuses if each.name == name), Container(name))

    def condition(self, kind: str, status: str) -> Condition | None:
        return next((c for c in self.status.conditions if (c.type, c.status) == (kind, status)), None)


class Reference(Record, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Event(Object, frozen=True):
    involved_object: Reference = Reference()
    reason: str = ""
    message: str = ""


class SupportMeta(Meta, frozen=True):
    labels: Labels = Labels()
    owner_references: tuple[Reference, ...] = ()


class Support(Object, frozen=True):
    metadata: SupportMeta


def seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None

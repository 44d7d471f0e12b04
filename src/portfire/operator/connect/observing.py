"""What a server's pods say about it. Pure."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from portfire.operator.connect.models import FAILED, NOT_READY, READY, Condition, Server, Status
from portfire.operator.connect.objects import DIGEST
from portfire.operator.events import timestamp
from portfire.operator.resources import Annotations, Namespaced, NamespacedMeta
from portfire.spec.templates import container_name
from portfire.targets.kubernetes.running import records
from portfire.targets.kubernetes.running.progress import progress_of

_CONDITION = "ServerPodReady"


class PodAnnotations(Annotations, frozen=True):
    digest: str = field(default="", name=DIGEST)


class PodMeta(NamespacedMeta, frozen=True):
    annotations: PodAnnotations = PodAnnotations()


class PodSpec(records.PodSpec, frozen=True):
    restart_policy: str = "Always"


class PodStatus(records.PodStatus, frozen=True):
    pod_ip: str = field(default="", name="podIP")


class Pod(Namespaced, frozen=True):
    metadata: PodMeta
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def record(self) -> records.Pod:
        return records.Pod(records.PodMeta(), self.spec, self.status)

    @property
    def serves_nobody(self) -> bool:
        """A pod that is merely not ready may still hold sessions."""
        server = self.record.container(self.server_name)
        return self.status.phase in ("Pending", "Failed", "Succeeded") or bool(server.state.waiting)

    @property
    def server_name(self) -> str:
        names = [container.name for container in self.spec.containers]
        return container_name("driver") if container_name("driver") in names else names[0]


class Verdict(Struct, frozen=True):
    state: str
    message: str


def verdict_on(pod: Pod) -> Verdict:
    record, status = pod.record, pod.status
    container = record.container(pod.server_name)
    ended = container.state.terminated or container.last_state.terminated
    exited = f"it exited with code {ended.exit_code}" if ended else ""
    if pod.metadata.deletion_timestamp:
        return Verdict(NOT_READY, "Server pod is not ready: it is being deleted")
    if record.finished:
        state = NOT_READY if pod.spec.restart_policy == "Always" else FAILED
        return Verdict(state, f"Server pod has ended: {status.message or exited or status.phase}")
    if record.condition("Ready", "True"):
        return Verdict(READY, "Server pod is ready")
    waiting = progress_of(record, container.name, [], {}).reason
    why = "; ".join(filter(None, (waiting, exited))) or "Spark does not accept connections"
    return Verdict(NOT_READY, f"Server pod is not ready: {why}")


def next_status(
    before: Status, verdict: Verdict, server: Server, pods: Iterable[Pod], generation: int, now: float
) -> Status:
    """Equal to `before` unless something has changed."""
    ready, moment = verdict.state == READY, timestamp(now)
    old = next((each for each in before.conditions if each.type == _CONDITION), Condition())
    condition = Condition(
        type=_CONDITION,
        status=str(ready),
        reason="ServerPodReady" if ready else "ServerPodNotReady",
        message=verdict.message[:4096],
        last_transition_time=old.last_transition_time if old.status == str(ready) else moment,
        observed_generation=generation,
    )
    executors = [pod for pod in pods if pod.metadata.labels.get("spark-role") == "executor"]
    status = replace(
        before,
        state=verdict.state,
        conditions=[condition, *(each for each in before.conditions if each is not old)],
        server=server,
        executors=dict(Counter(pod.status.phase.lower() for pod in executors)),
        start_time=before.start_time or moment,
    )
    return before if status == before else replace(status, last_update_time=moment)

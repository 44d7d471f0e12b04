"""Whether a driver has ended, and how."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct

from portfire.kube.objects import is_older
from portfire.scheduling.reports import Outcome
from portfire.targets.kubernetes.running.records import Container, Pod, State, seconds

_SIGNALS = {130: "SIGINT", 134: "SIGABRT", 137: "SIGKILL", 139: "SIGSEGV", 143: "SIGTERM"}


class _Blow(Struct, frozen=True):
    """A deletion or an eviction."""

    cause: str
    at: datetime | None
    """None for those of the kubelet, which strikes only pods that are running."""
    by_cluster: bool


class Life:
    """Folds the states of one driver pod, from any source and in any order, into its outcome."""

    def __init__(self, container: str = "") -> None:
        self.container = container
        self.pod: Pod | None = None
        self.gone = False
        self.outcome: Outcome | None = None
        """The first one stands."""
        self.stopping = False
        """A deletion is then our own doing."""
        self._started = False
        self._struck_alive = False
        self._exited_unharmed = False

    def see(self, pod: Pod, deleted: bool = False) -> None:
        known = self.pod and self.pod.metadata.resource_version
        if self.gone or (known and is_older(pod.metadata.resource_version, known)):
            return
        self.pod, self.gone = pod, deleted
        self._started |= _has_started(pod.container(self.container))
        self.outcome = self.outcome or self._ending(pod)

    def lose(self, why: str) -> None:
        """The pod is not there, and its history cannot be had."""
        self.gone = True
        self.outcome = self.outcome or Outcome("unknown", why)

    @property
    def logged_container(self) -> str | None:
        """The container whose log tells the job's story, once there is one to read."""
        if self._started:
            return self.container
        failed = self.pod and self.pod.finished and _failed_init(self.pod)
        return failed.name if failed else None

    @property
    def outlived(self) -> bool:
        """Whether the pod would run on without its driver, for the sake of sidecars."""
        if not self.pod or self.pod.finished:
            return False
        return any(not self.pod.container(each.name).state.terminated for each in self.pod.spec.containers)

    def _ending(self, pod: Pod) -> Outcome | None:
        exited = _exit_of(pod.container(self.container))
        blow = _blow_to(pod, self.gone)
        if exited:
            return self._after_exit(pod, exited, blow)
        self._struck_alive |= bool(pod.metadata.deletion_timestamp)
        if pod.finished:
            return self._finished(pod, blow)
        if blow and not pod.spec.node_name and not self._started:  # it can no longer be given a node
            return self._struck_down(blow, None) if self.gone or pod.metadata.deletion_timestamp else None
        if self.gone:
            if self.stopping and not self._started:
                return Outcome("stopped")
            return Outcome("unknown", "the driver's pod was deleted by force, so the driver may still run")
        return None

    def _after_exit(self, pod: Pod, exited: State, blow: _Blow | None) -> Outcome | None:
        if not blow:
            self._exited_unharmed = True
            # The kubelet tells of an eviction only with the last phase, which comes a moment after the exit.
            return _exited(exited, "the driver") if pod.finished or self.outlived else None
        # Times are in whole seconds and from two clocks, so the order in which things were seen goes first.
        if blow.at and not self._struck_alive:
            earlier = exited.finished_at and exited.finished_at < blow.at
            if self._exited_unharmed or earlier:
                return _exited(exited, "the driver")
        return self._struck_down(blow, exited)

    def _struck_down(self, blow: _Blow, exited: State | None) -> Outcome:
        code, at = (exited.exit_code or None, seconds(exited.finished_at)) if exited else (None, None)
        if self.stopping:
            return Outcome("stopped", exit_code=code, ended_at=at)
        if blow.by_cluster and not self._started:
            return Outcome("infrastructure", f"before it started, the driver's pod was {blow.cause}")
        return Outcome("failed", f"the driver's pod was {blow.cause}", code, at)

    def _finished(self, pod: Pod, blow: _Blow | None) -> Outcome:
        """The pod has ended, and tells of no exit of the driver's."""
        if blow:
            return self._struck_down(blow, None)
        if pod.status.phase == "Succeeded":
            return Outcome("succeeded", exit_code=0)
        if (init := _failed_init(pod)) and init.state.terminated:
            return _exited(init.state.terminated, f"the init container {init.name}")
        told = _told(pod.status.reason, pod.status.message) or "it gives no reason"
        if not self._started and pod.status.message.startswith("Pod was rejected"):
            return Outcome("infrastructure", f"the node turned the driver's pod away: {told}")
        return Outcome("failed", f"the driver's pod failed: {told}")


def _blow_to(pod: Pod, gone: bool) -> _Blow | None:
    meta, status = pod.metadata, pod.status
    if status.reason in ("Evicted", "Preempting", "Terminated", "Shutdown", "NodeShutdown"):
        return _Blow(f"evicted: {status.message or status.reason}", None, by_cluster=True)
    disruption = pod.condition("DisruptionTarget", "True")
    # The condition alone may be left by an eviction that was called off.
    if disruption and (meta.deletion_timestamp or gone or status.phase == "Failed"):
        # A pod on a node that has been lost may have got further than its status says.
        unseen = disruption.reason == "DeletionByPodGC"
        verb = "preempted" if "Preemption" in disruption.reason else "evicted"
        cause = f"{verb}: {status.message or disruption.message or disruption.reason}"
        return _Blow(cause, disruption.last_transition_time, by_cluster=not unseen)
    if status.reason == "DeadlineExceeded":
        return _Blow("ended at its activeDeadlineSeconds", None, by_cluster=False)
    if meta.deletion_timestamp:
        asked_at = meta.deletion_timestamp - timedelta(seconds=meta.deletion_grace_period_seconds or 0)
        return _Blow("deleted", asked_at, by_cluster=False)
    return _Blow("deleted", datetime.max.replace(tzinfo=UTC), by_cluster=False) if gone else None


def _exit_of(container: Container) -> State | None:
    """The kubelet makes up an exit for a container that it never started, or has lost."""
    exited = container.state.terminated
    return exited if exited and exited.reason != "ContainerStatusUnknown" else None


def _has_started(container: Container) -> bool:
    return bool(container.state.running or _exit_of(container) or container.last_state.terminated)


def _failed_init(pod: Pod) -> Container | None:
    """The last, since those before it that are sidecars were ended only because it failed."""
    inits = reversed(pod.status.init_container_statuses)
    return next((each for each in inits if (exited := _exit_of(each)) and exited.exit_code), None)


def _exited(exited: State, who: str) -> Outcome:
    code, at = exited.exit_code, seconds(exited.finished_at)
    if code == 0:
        return Outcome("succeeded", exit_code=0, ended_at=at)
    if exited.reason == "OOMKilled":
        message = f"{who} went over its memory limit (OOMKilled); raise spark.driver.memoryOverhead"
    elif exited.reason in ("StartError", "ContainerCannotRun"):
        message = f"{who} could not be started: {exited.message}"
    else:
        signal = f" ({_SIGNALS[code]})" if code in _SIGNALS else ""
        message = _told(f"{who} exited with code {code}{signal}", exited.message.strip()[-500:])
    return Outcome("failed", message, code, at)


def _told(*parts: str) -> str:
    return ": ".join(filter(None, parts))

"""From the states of a pod to what is said of it."""

from itertools import count

import msgspec
import pytest

from portfire.scheduling.reports import Outcome
from portfire.targets.kubernetes.running.ending import Life
from portfire.targets.kubernetes.running.progress import is_being_set_up, progress_of
from portfire.targets.kubernetes.running.records import Pod

_versions = count(1)


def at(second):
    return f"1970-01-01T00:00:{second:02}Z"


def pod(state=None, phase="Pending", deleted=None, spec=None, sidecar=None, init=None, **status):
    """`deleted` is the second at which deletion was asked for."""
    meta = {"name": "p", "uid": "u", "resourceVersion": str(next(_versions))}
    if deleted:
        meta |= {"deletionTimestamp": at(deleted + 30), "deletionGracePeriodSeconds": 30}
    states = {"driver": state} | ({"sidecar": sidecar} if sidecar else {})
    status["containerStatuses"] = [{"name": n, "image": "img", "state": s} for n, s in states.items() if s]
    status["initContainerStatuses"] = [{"name": "setup", "state": init}] if init else []
    spec = {"nodeName": "n", "containers": [{"name": name} for name in states], **(spec or {})}
    return msgspec.convert({"metadata": meta, "spec": spec, "status": {"phase": phase, **status}}, Pod)


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def exited(code, second=10, **fields):
    return {"terminated": {"exitCode": code, "startedAt": at(1), "finishedAt": at(second), **fields}}


def disrupted(reason, second=5):
    return [
        {"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": at(second)}
    ]


def unscheduled(message=None, **spec):
    conditions = [{"type": "PodScheduled", "status": "False", "message": message}] if message else []
    return pod(spec={"nodeName": "", **spec}, conditions=conditions)


RUNNING = {"running": {"startedAt": at(1)}}
NEVER_FOUND = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
GONE = "the last state was that of its removal"


def outcome_of(states, stopping=False):
    life = Life("driver")
    life.stopping = stopping
    for state, following in zip(states, [*states[1:], None], strict=True):
        if state is not GONE:
            life.see(state, deleted=following is GONE)
    return life.outcome


ENDINGS = {
    "exit 0": ([pod(exited(0), "Succeeded")], "succeeded", ""),
    "exit 0 beside a live sidecar": ([pod(exited(0), "Running", sidecar=RUNNING)], "succeeded", ""),
    "exit 0 beside a failed sidecar": ([pod(exited(0), "Failed", sidecar=exited(1))], "succeeded", ""),
    "exit 3": ([pod(exited(3), "Failed")], "failed", "the driver exited with code 3"),
    "exit 143": ([pod(exited(143), "Failed")], "failed", "code 143 (SIGTERM)"),
    "out of memory": ([pod(exited(137, reason="OOMKilled"), "Failed")], "failed", "OOMKilled"),
    "no such command": (
        [pod(exited(128, reason="StartError", message="no sh"), "Failed")],
        "failed",
        "no sh",
    ),
    "a failed init container": (
        [pod(waiting("PodInitializing"), "Failed", init=exited(2))],
        "failed",
        "the init container setup exited with code 2",
    ),
    "exit 0 after deletion": ([pod(exited(0), "Succeeded", deleted=5)], "failed", "was deleted"),
    "exit 0 in the second of deletion": ([pod(exited(0), "Succeeded", deleted=10)], "failed", "was deleted"),
    "exit 0 after deletion, on a node whose clock is behind": (
        [pod(RUNNING, "Running", deleted=20), pod(exited(0), "Succeeded", deleted=20)],
        "failed",
        "was deleted",
    ),
    "deletion after exit 0": ([pod(exited(0), "Succeeded", deleted=20), GONE], "succeeded", ""),
    "deletion between exit 0 and the last phase": (
        [pod(exited(0), "Running"), pod(exited(0), "Succeeded", deleted=10)],
        "succeeded",
        "",
    ),
    "exit 0 on eviction by the kubelet, which tells of it late": (
        [pod(exited(0), "Running"), pod(exited(0), "Failed", reason="Evicted", message="low on memory")],
        "failed",
        "was evicted: low on memory",
    ),
    "exit 0 on a drain": (
        [pod(exited(0), "Succeeded", deleted=5, conditions=disrupted("EvictionByEvictionAPI"))],
        "failed",
        "was evicted",
    ),
    "exit 0 after an eviction that was called off": (
        [pod(exited(0), "Succeeded", conditions=disrupted("EvictionByEvictionAPI"))],
        "succeeded",
        "",
    ),
    "preemption before the start": (
        [pod(NEVER_FOUND, "Failed", deleted=5, conditions=disrupted("PreemptionByScheduler"))],
        "infrastructure",
        "was preempted",
    ),
    "preemption of a driver that was seen running": (
        [pod(RUNNING, "Running"), pod(NEVER_FOUND, "Failed", conditions=disrupted("PreemptionByScheduler"))],
        "failed",
        "was preempted",
    ),
    "a lost node, where the driver may have started unseen": (
        [pod(waiting("ContainerCreating"), "Failed", conditions=disrupted("DeletionByPodGC"))],
        "failed",
        "DeletionByPodGC",
    ),
    "a node with no room after all": (
        [pod(None, "Failed", reason="OutOfcpu", message="Pod was rejected: no cpu")],
        "infrastructure",
        "OutOfcpu",
    ),
    "its own deadline": ([pod(exited(0), "Failed", reason="DeadlineExceeded")], "failed", "activeDeadline"),
    "deletion before scheduling": ([unscheduled(), GONE], "failed", "was deleted"),
    "deletion by force": ([pod(RUNNING, "Running", deleted=5), GONE], "unknown", "by force"),
}


@pytest.mark.parametrize(("states", "kind", "words"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_driver_ended(states, kind, words):
    outcome = outcome_of(states)
    assert outcome.kind == kind and words in outcome.message
    assert (outcome.exit_code == 0) == (kind == "succeeded")


@pytest.mark.parametrize(
    "state",
    [unscheduled(), pod(RUNNING, "Running", deleted=5), pod(RUNNING, "Unknown"), pod(exited(0), "Running")],
)
def test_a_driver_that_has_not_ended(state):
    assert outcome_of([state]) is None


@pytest.mark.parametrize(
    ("states", "outcome"),
    [
        ([pod(exited(143), "Failed", deleted=5)], Outcome("stopped", exit_code=143, ended_at=10)),
        ([pod(exited(0), "Succeeded", deleted=5)], Outcome("stopped", ended_at=10)),
        ([pod(waiting("ErrImagePull"), deleted=5), GONE], Outcome("stopped")),
        ([pod(exited(0), "Succeeded", deleted=20)], Outcome("succeeded", exit_code=0, ended_at=10)),
    ],
)
def test_a_stop_counts_only_if_it_came_in_time(states, outcome):
    assert outcome_of(states, stopping=True) == outcome


def test_an_older_state_that_arrives_late_is_ignored():
    older, newer = pod(waiting("ContainerCreating")), pod(RUNNING, "Running")
    life = Life("driver")
    life.see(newer), life.see(older)
    assert life.pod is newer


PREEMPTION = " preemption: 0/1 nodes are available: 1 Insufficient cpu."
WAITS = {
    "a missing image": (
        pod(waiting("ErrImagePull", "not found")),
        "image img cannot be pulled: ErrImagePull",
        False,
    ),
    "a missing secret": (pod(waiting("CreateContainerConfigError", 'secret "s"')), 'secret "s"', False),
    "an init container's image": (
        pod(waiting("PodInitializing"), init=waiting("InvalidImageName")),
        "Invalid",
        False,
    ),
    "an init container at work": (
        pod(waiting("PodInitializing"), init=RUNNING),
        "init container setup",
        False,
    ),
    "a full cluster": (
        unscheduled("0/3 nodes: 1 Insufficient memory, 2 had untolerated taint."),
        "memory",
        True,
    ),
    "an empty cluster": (unscheduled("no nodes available to schedule pods"), "no nodes", True),
    "a selector": (
        unscheduled(f"0/1 nodes: 1 didn't match Pod's node selector.{PREEMPTION}"),
        "selector",
        False,
    ),
    "a claim": (unscheduled('0/1 nodes: persistentvolumeclaim "c" not found.'), '"c" not found', False),
    "a gate": (unscheduled(schedulingGates=[{"name": "kueue"}]), "scheduling gate kueue", True),
    "another scheduler": (unscheduled(schedulerName="volcano"), "scheduler volcano", True),
    "no scheduler at all": (unscheduled(), "waiting to be scheduled", False),
}


@pytest.mark.parametrize(("state", "words", "for_capacity"), WAITS.values(), ids=WAITS)
def test_what_a_driver_waits_for(state, words, for_capacity):
    progress = progress_of(state, "driver", [], {})
    assert words in progress.reason
    assert (progress.wants_capacity, progress.started_at) == (for_capacity, None)


def test_events_are_needed_only_where_the_status_gives_no_reason():
    creating = pod(waiting("ContainerCreating"))
    assert is_being_set_up(creating)
    assert not any(
        map(is_being_set_up, [unscheduled(), pod(waiting("ErrImagePull")), pod(RUNNING, "Running")])
    )
    assert progress_of(creating, "driver", [], {"u": "FailedMount: no", "v": "x"}).reason == "FailedMount: no"


def test_executors_are_counted_and_those_that_cannot_start_explained():
    healthy = [pod(RUNNING, "Running"), pod(waiting("ContainerCreating")), pod(RUNNING, "Running", deleted=5)]
    progress = progress_of(pod(RUNNING, "Running"), "driver", healthy, {})
    assert (progress.started_at, progress.reason) == (1, "")
    assert progress.details["executors"] == "1 running, 1 pending"
    stuck = [unscheduled("1 Insufficient cpu.")] * 2
    progress = progress_of(pod(RUNNING, "Running"), "driver", healthy + stuck, {})
    assert progress.reason == "2 executors cannot start: unschedulable: 1 Insufficient cpu."
    assert not progress.wants_capacity

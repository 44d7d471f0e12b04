"""Hand-offs to batch schedulers, sized from what the pods really request."""

import json
from collections import Counter
from copy import deepcopy
from fractions import Fraction
from math import ceil

from portfire.errors import InvalidInput
from portfire.spec import units
from portfire.spec.conf import K8S
from portfire.spec.documents import load_document
from portfire.spec.footprint import footprint
from portfire.spec.job import ROLES, Gang, Json, Role
from portfire.spec.shapes import conform
from portfire.spec.templates import merge, spark_container, wanted_container
from portfire.targets.kubernetes import keys
from portfire.targets.kubernetes.steps.draft import Draft

_VOLCANO = "scheduling.volcano.sh/v1beta1"
_VOLCANO_GROUP = "scheduling.k8s.io/group-name"
_YUNIKORN = "yunikorn.apache.org"

Requests = dict[str, Fraction]


def volcano(draft: Draft) -> None:
    """Spark's own step, which a job asks for by its class name."""
    if keys.VOLCANO_STEP not in draft.conf.listed(keys.FEATURE_STEPS):
        return
    group: Json = {}
    if source := draft.conf.text(keys.POD_GROUP_FILE):
        text = draft.attached(keys.POD_GROUP_FILE).decode(errors="replace")
        shape = {"apiVersion": "string", "kind": "string", "metadata": "ObjectMeta", "spec": {"*": "any"}}
        group, _ = conform(load_document(text, source), shape, source)
    name = f"{draft.names.app_id}-podgroup"
    metadata = draft.support(_VOLCANO, "PodGroup", name, spec=group.get("spec", {}))
    metadata |= group.get("metadata", {}) | {"name": name}
    merge(draft.metadata, "annotations", {_VOLCANO_GROUP: name})


def batch_scheduler(draft: Draft) -> None:
    extras = draft.spec.extras
    if not extras or not (gang := extras.gang):
        return
    draft.pod_spec["schedulerName"] = gang.scheduler
    for role in ROLES:
        draft.properties[f"{K8S}.{role}.scheduler.name"] = gang.scheduler
    if gang.scheduler == "volcano":
        name = f"spark-{extras.name}-pg"
        options = {"queue": gang.queue, "priorityClassName": gang.priority_class}
        spec = _group(draft, gang) | {key: value for key, value in options.items() if value}
        draft.support(_VOLCANO, "PodGroup", name, spec=spec)
        _mark(draft, "annotation", _VOLCANO_GROUP, name)
    elif gang.scheduler in keys.COSCHEDULERS:
        name = f"{extras.name}-pg"
        draft.support("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, spec=_group(draft, gang))
        _mark(draft, "label", "scheduling.x-k8s.io/pod-group", name)
    elif gang.scheduler == "yunikorn":
        _task_groups(draft, gang)


def _group(draft: Draft, gang: Gang) -> Json:
    """One member, since executors exist only once the driver runs; the resources are those of all."""
    total = _requests(draft.pod_spec)
    for name, amount in _requests(_executor(draft)["spec"]).items():
        total[name] = total.get(name, 0) + amount * footprint(draft.spec).initial_executors
    return {"minMember": 1, "minResources": gang.resources or _quantities(total)}


def _task_groups(draft: Draft, gang: Gang) -> None:
    if gang.queue:
        _mark(draft, "label", "queue", gang.queue)
    members: dict[Role, tuple[Json, int]] = {
        "driver": (draft.pod, 1),
        "executor": (_executor(draft), footprint(draft.spec).initial_executors),
    }
    groups = []
    for role, (pod, count) in members.items():
        if not count:
            continue
        placement = {key: pod["spec"].get(key) for key in ("nodeSelector", "tolerations", "affinity")}
        # Only the job's own labels: with Spark's, the driver would take a placeholder for an executor.
        placement["labels"] = draft.conf.under(f"{K8S}.{role}.label")
        groups.append(
            {"name": f"spark-{role}", "minMember": count, "minResource": _quantities(_requests(pod["spec"]))}
            | {key: value for key, value in placement.items() if value}
        )
        _mark(draft, "annotation", f"{_YUNIKORN}/task-group-name", f"spark-{role}", (role,))
    merge(draft.metadata, "annotations", {f"{_YUNIKORN}/task-groups": json.dumps(groups)})


def _mark(draft: Draft, kind: str, key: str, value: str, roles: tuple[Role, ...] = ROLES) -> None:
    if "driver" in roles:
        merge(draft.metadata, f"{kind}s", {key: value})
    if "executor" in roles:
        draft.properties[f"{K8S}.executor.{kind}.{key}"] = value


def _executor(draft: Draft) -> Json:
    """As much of an executor's pod, which the driver will build, as scheduling depends on."""
    pod, size = deepcopy(draft.executor_template or {}), footprint(draft.spec).executor
    resources = spark_container(pod, wanted_container(draft.conf, "executor")).setdefault("resources", {})
    merge(
        resources, "requests", _quantities({"cpu": size.cpu, "memory": Fraction(size.memory_mib * units.MIB)})
    )
    merge(resources, "limits", {name: str(amount) for name, amount in size.devices.items()})
    for prefix in (f"{K8S}.node.selector", f"{K8S}.executor.node.selector"):
        merge(pod["spec"], "nodeSelector", draft.conf.under(prefix))
    return pod


def _requests(pod_spec: Json) -> Requests:
    """A pod's requests as the scheduler counts them. Init containers run one at a time, unless they stay."""
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod_spec.get("initContainers", ()):
        peak |= running + _own(container)
        if container.get("restartPolicy") == "Always":
            running += _own(container)
    for container in pod_spec["containers"]:
        running += _own(container)
    return {name: Fraction(amount, 1000) for name, amount in (running | peak).items()}


def _own(container: Json) -> Counter[str]:
    """In thousandths. A limit with no request counts as the request."""
    resources, amounts = container.get("resources", {}), Counter[str]()
    for name, text in (resources.get("limits", {}) | resources.get("requests", {})).items():
        try:
            amounts[name] = ceil(units.quantity(text) * 1000)
        except ValueError as expected:
            raise InvalidInput(
                f"container {container.get('name')}: {name} is {text!r}, but must be {expected}"
            ) from None
    return amounts


def _quantities(requests: Requests) -> dict[str, str]:
    def text(amount: Fraction) -> str:
        if amount.denominator > 1:
            return f"{ceil(amount * 1000)}m"
        return f"{amount // units.MIB}Mi" if amount and not amount % units.MIB else str(amount)

    return {name: text(amount) for name, amount in requests.items()}

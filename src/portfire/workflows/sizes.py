"""Sizes of applications: the least that suits several steps, and how much of a cluster each holds."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from portfire.driver.settings import SIZES
from portfire.spec import units
from portfire.spec.conf import K8S
from portfire.spec.footprint import Footprint, PodFootprint, footprint
from portfire.spec.job import ROLES, JobSpec, Role

GIB_PER_CORE = 4
"""What a core is worth in memory, as on a general-purpose machine."""

INSTANCES = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation.enabled"
LEAST, INITIAL, MOST = (f"spark.dynamicAllocation.{bound}Executors" for bound in ("min", "initial", "max"))

COUNTS = frozenset([INSTANCES, DYNAMIC, LEAST, INITIAL, MOST])

_UNBOUNDED = str(2**31 - 1)
_CORES_IN_ALL = "spark.cores.max"


def is_size(key: str) -> bool:
    return key in SIZES


def in_one_process(spec: JobSpec) -> bool:
    """There are then no executors to size."""
    return spec.master.partition("[")[0] == "local"


def of_driver(size: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in size.items() if key.startswith("spark.driver.")}


def capacity(base: JobSpec, size: Mapping[str, str]) -> float:
    """What the application holds even when it is idle, in cores or their worth in memory."""
    spec = _sized(base, size)
    pods = footprint(spec)
    held = spec.settings.integer(LEAST, 0) if spec.settings.flag(DYNAMIC) else pods.initial_executors
    return _worth(pods.driver) + held * _worth(pods.executor)


def check(spec: JobSpec) -> None:
    """Refuses a bad size by its origin, which is lost once sizes are merged."""
    capacity(spec, {})
    spec.settings.integer(_CORES_IN_ALL, 0)


def largest(base: JobSpec, sizes: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """The settings that give each step at least what it would have alone, stated or not."""
    distinct = list({tuple(sorted(size.items())): size for size in sizes}.values())
    if len(distinct) == 1:
        return dict(distinct[0])
    specs = [_sized(base, size) for size in distinct]
    pods = [footprint(spec) for spec in specs]
    stated = {key for size in distinct for key in size}
    merged = _executor_counts(specs, pods, stated)
    for role in ROLES:
        merged |= _largest_pod(role, specs, [getattr(each, role) for each in pods], stated)
    if _CORES_IN_ALL in stated:
        merged[_CORES_IN_ALL] = _most(specs, _CORES_IN_ALL, _UNBOUNDED)
    return merged


def _sized(base: JobSpec, size: Mapping[str, str]) -> JobSpec:
    # Devices are the same for all the steps of a base, and need no vendor outside Kubernetes.
    conf = {key: value for key, value in base.conf.items() if ".resource." not in key}
    return replace(base, conf=conf | dict(size))


def _worth(pod: PodFootprint) -> float:
    return float(pod.cpu) + pod.memory_mib / 1024 / GIB_PER_CORE


def _most(specs: list[JobSpec], key: str, unstated: str) -> str:
    return max((spec.conf.get(key, unstated).strip() for spec in specs), key=int)


def _largest_pod(
    role: Role, specs: list[JobSpec], pods: list[PodFootprint], stated: set[str]
) -> dict[str, str]:
    memory, overhead, cores = (f"spark.{role}.{amount}" for amount in ("memory", "memoryOverhead", "cores"))
    request, limit = (f"{K8S}.{role}.{bound}.cores" for bound in ("request", "limit"))
    merged = {}
    if memory in stated:
        heap = max(pod.heap_mib for pod in pods)
        merged[memory] = f"{heap}m" if heap % 1024 else f"{heap // 1024}g"
    if stated & {overhead, f"{overhead}Factor"}:
        merged[overhead] = f"{max(pod.overhead_mib for pod in pods)}m"
    if cores in stated:
        merged[cores] = _most(specs, cores, "1")
    cpu = max(pod.cpu for pod in pods)
    if request in stated:
        merged[request] = f"{cpu * 1000}m" if cpu % 1 else str(cpu)
    # A step with no limit lifts it for all.
    if limit in stated and all(limit in spec.conf for spec in specs):
        merged[limit] = max(specs, key=lambda spec: spec.settings.parsed(limit, units.quantity, cpu)).conf[
            limit
        ]
    return merged


def _executor_counts(specs: list[JobSpec], pods: list[Footprint], stated: set[str]) -> dict[str, str]:
    initial = str(max(each.initial_executors for each in pods))
    elastic = [spec for spec in specs if spec.settings.flag(DYNAMIC)]
    if not elastic:
        return {key: value for key, value in ((INSTANCES, initial), (DYNAMIC, "false")) if key in stated}
    if not stated & COUNTS:
        return {}
    most = max(_most(elastic, MOST, _UNBOUNDED), initial, key=int)
    counts = {DYNAMIC: "true", LEAST: _most(elastic, LEAST, "0"), INITIAL: initial}
    return counts if most == _UNBOUNDED else counts | {MOST: most}

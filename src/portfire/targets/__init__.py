"""The places where a job can run, one folder each."""

from functools import cache

from portfire.spec.settings import TargetKind
from portfire.targets.base import Target


@cache
def target_of(kind: TargetKind) -> Target:
    if kind == "kubernetes":
        from portfire.targets.kubernetes.target import KubernetesTarget

        return KubernetesTarget()
    from portfire.targets.local.target import LocalTarget

    return LocalTarget()

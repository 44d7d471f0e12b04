"""What operators' Leases say: who leads, and over which namespaces. Pure."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256

from msgspec import field

from portfire.kube.objects import Meta, Object, Record
from portfire.operator.options import Options
from portfire.operator.resources import Key, Kind

LEASE = Kind("Lease", "coordination.k8s.io/v1")
LABEL = "portfire.io/operator"
NAMESPACES = "portfire.io/namespaces"
"""The annotation that lists them, with commas."""
ALL = "*"


class AnnotatedMeta(Meta, frozen=True):
    """For the few objects whose annotations are all kept."""

    namespace: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


class LeaseSpec(Record, frozen=True):
    holder_identity: str | None = None
    lease_duration_seconds: int = 0
    lease_transitions: int = 0
    acquire_time: datetime | None = None
    renew_time: datetime | None = None


class Claim(Object, frozen=True):
    metadata: AnnotatedMeta
    spec: LeaseSpec = LeaseSpec()

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    @property
    def namespaces(self) -> set[str]:
        return set(filter(None, self.metadata.annotations.get(NAMESPACES, "").split(",")))

    def looks_live(self, wall_time: float) -> bool:
        """Only a hint, since it compares two machines' clocks."""
        holder, renewed = self.spec.holder_identity, self.spec.renew_time
        return bool(holder and renewed and wall_time - renewed.timestamp() < self.spec.lease_duration_seconds)


class Sightings:
    """Judges expiry on one clock alone: a lease is over once it has been seen unchanged for its duration."""

    def __init__(self) -> None:
        self._seen: dict[Key, tuple[LeaseSpec, float]] = {}

    def holder(self, key: Key, claim: Claim | None, now: float) -> str | None:
        """Whoever may still be acting on it. Deleting a lease does not stop them."""
        spec, since = self._seen.get(key, (LeaseSpec(), now))
        if claim and claim.spec != spec:
            spec, since = self._seen[key] = claim.spec, now
        return (spec.holder_identity or None) if now - since < spec.lease_duration_seconds else None


def lease_key(options: Options) -> Key:
    """Unless it is named, operators share a lease if they are given the same namespaces."""
    scope = ",".join(sorted(set(options.namespaces))), options.namespace_selector or ""
    suffix = f"-{sha256(' '.join(scope).encode()).hexdigest()[:10]}" if any(scope) else ""
    return Key(options.lease_namespace, options.lease or f"portfire{suffix}")


def overlap(ours: set[str], theirs: set[str]) -> set[str]:
    return theirs if ALL in ours else ours if ALL in theirs else ours & theirs


def show_namespaces(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)).replace(ALL, "all namespaces")

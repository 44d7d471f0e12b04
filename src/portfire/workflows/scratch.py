"""The place under which each run keeps its checkpoints and passing files."""

import posixpath
from collections.abc import Iterator

from portfire.errors import InvalidInput
from portfire.spec.conf import K8S
from portfire.spec.files import is_local
from portfire.spec.job import ROLES, JobSpec, Role
from portfire.workflows import layers
from portfire.workflows.blueprint import Base, Blueprint
from portfire.workflows.facts import uses
from portfire.workflows.knots import inputs_of
from portfire.workflows.placeholders import Scope, shown


def place(written: str | None, parameters: Scope, file: str) -> str | None:
    """Empty text means none, so that a parameter can give one for some runs only."""
    text = shown(layers.fixed(written or "", parameters, f"{file}: scratch"))
    if text.startswith("~"):
        raise InvalidInput(f"{file}: scratch is {text!r}, but ~ is not expanded; write the whole path")
    return layers.beside(posixpath.dirname(file), text).rstrip("/") if text else None


def require_reach(blueprint: Blueprint) -> None:
    reaches = [_reaches(base, blueprint.scratch) for base in blueprint.bases]
    saved = {step.name for step in blueprint.steps if step.checkpoint}
    for step, facts in uses(blueprint):
        if reaches[step.base]:
            continue
        needs = [f"reads the saved result of {name}" for name in inputs_of(step) if name in saved]
        needs += ["has its result saved"] * step.checkpoint + ["uses ${scratch}"] * ("scratch" in facts)
        if needs:
            lack = (
                f"no volume of its pods holds {blueprint.scratch}"
                if blueprint.scratch
                else "there is no scratch"
            )
            raise InvalidInput(
                f"{blueprint.file}: {step.name} {needs[-1]} on {blueprint.bases[step.base].target}, and"
                f" {lack}; name a place that the target can reach, as in `scratch: s3a://bucket/scratch`"
            )


def _reaches(base: Base, scratch: str | None) -> bool:
    if base.here or not scratch or not is_local(scratch):
        return base.here or bool(scratch)
    # What other clusters' machines have mounted cannot be known.
    return not base.spec.master.startswith("k8s:") or all(
        any(f"{scratch}/".startswith(f"{path.rstrip('/')}/") for path in _mounts(base.spec, role))
        for role in ROLES
    )


def _mounts(spec: JobSpec, role: Role) -> Iterator[str]:
    volumes = spec.settings.under(f"{K8S}.{role}.volumes")
    yield from (
        path for key, path in volumes.items() if key.endswith(".mount.path") and "emptyDir." not in key
    )
    for container in spec.templates.get(role, {}).get("spec", {}).get("containers", []):
        yield from (mount.get("mountPath", "") for mount in container.get("volumeMounts", []))

"""Chooses a job's target, and has it make the job self-contained."""

from pathlib import Path

from msgspec import Struct

from portfire.api import Submission
from portfire.errors import did_you_mean
from portfire.home import Home
from portfire.spec import policy
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.settings import Settings, TargetSettings, load_settings
from portfire.targets import target_of

_BUILT_IN = {"local": TargetSettings("local"), "kubernetes": TargetSettings("kubernetes")}


class Prepared(Struct):
    target: str
    settings: TargetSettings
    spec: JobSpec
    settings_file: str | None

    def submission(self, by: Submitter) -> Submission:
        kind = self.settings.kind
        access = target_of(kind).access(self.spec, by)
        return Submission(self.target, kind, self.spec, access, self.settings_file)


def settings_file(named: Path | None, home: Home) -> Path | None:
    """The file named, else the running server's, else the home's."""
    if named:
        return named.absolute()
    # A server that was killed leaves its link behind.
    if home.served_settings.exists() and (connection := home.connect()):
        connection.close()
        return home.served_settings.readlink()
    return home.settings.resolve() if home.settings.exists() else None


def find_settings(named: Path | None, home: Home) -> Settings:
    """The queues are the server's to read, so that a bad edit to them stops no submission."""
    path = settings_file(named, home)
    return load_settings(path, with_queues=False) if path else Settings()


def targets_of(settings: Settings) -> dict[str, TargetSettings]:
    return _BUILT_IN | settings.targets


def aimed(spec: JobSpec, settings: Settings) -> tuple[str, TargetSettings, JobSpec]:
    """The job's target, and the job with that target's settings in its gaps."""
    targets = targets_of(settings)
    name = spec.conf.get(policy.TARGET, "kubernetes" if _meant_for_kubernetes(spec) else "local")
    if name not in targets:
        hint = did_you_mean(name, targets) or f"; there are {', '.join(targets)}"
        raise spec.settings.invalid(policy.TARGET, f"is {name!r}, which is not a target{hint}")
    target = targets[name]
    if target.kind == "kubernetes":
        spec = _without_other_masters(spec, name)
    return name, target, spec.underlaid(target.conf, f"targets.{name}.conf")


def prepare(spec: JobSpec, settings: Settings, by: Submitter, offline: bool = False) -> Prepared:
    name, target, spec = aimed(spec, settings)
    if spec.master == "yarn" and spec.origins.get(policy.QUEUE) == "--queue":
        spec = spec.overlaid({"spark.yarn.queue": spec.conf[policy.QUEUE]}, "--queue").without(policy.QUEUE)
    policy.policy(spec.settings)  # a bad option is refused before anything is uploaded
    spec = target_of(target.kind).prepare(spec, target, by, offline)
    return Prepared(name, target, spec, str(settings.files[0]) if settings.files else None)


def _meant_for_kubernetes(spec: JobSpec) -> bool:
    return spec.extras is not None or (spec.master.startswith("k8s://") and spec.in_cluster_mode)


def _without_other_masters(spec: JobSpec, target: str) -> JobSpec:
    """The machine's defaults yield to a chosen target. A clash that the job itself states is refused."""
    clashes = {
        "spark.master": not spec.master.startswith("k8s://"),
        "spark.submit.deployMode": not spec.in_cluster_mode,
    }
    for key in [key for key, clash in clashes.items() if clash and key in spec.conf]:
        origin = spec.origins[key]
        if not origin.startswith("$") and not origin.endswith("spark-defaults.conf"):
            problem = f"is {spec.conf[key]!r}, but the target {target} runs drivers on Kubernetes"
            raise spec.settings.invalid(key, problem)
        spec = spec.without(key)
    return spec

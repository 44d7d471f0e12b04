"""Says why each group is not part of an earlier one. Settings are named, and their values never shown."""

from portfire.spec import policy
from portfire.spec.conf import K8S
from portfire.spec.masking import is_secret
from portfire.workflows.blueprint import Base, Blueprint, Group, Step
from portfire.workflows.knots import MAX_GROUP_BYTES, MAX_GROUP_STEPS

IMAGE = f"{K8S}.container.image"
SERVICE_ACCOUNT = f"{K8S}.authenticate.driver.serviceAccountName"

_WORDS = {
    IMAGE: "image",
    SERVICE_ACCOUNT: "service account",
    f"{K8S}.namespace": "namespace",
    policy.QUEUE: "queue",
    policy.PRIORITY: "priority",
    "spark.jars": "jars",
    "spark.jars.packages": "packages",
}
_MOST_NAMED = 3


def explain(blueprint: Blueprint, groups: list[Group]) -> None:
    number_of = {step.name: number for number, group in enumerate(groups) for step in group.steps}
    last_sharing: dict[int, int] = {}
    """For each base, the latest group on it that takes more than one step."""
    for number, group in enumerate(groups):
        first = group.steps[0]
        if first.alone:
            group.cut = f"{first.name} runs alone: {first.alone}"
        elif not blueprint.fuse:
            group.cut = "fusion is off"
        elif not group.cut and (earlier := last_sharing.get(first.base)) is not None:
            group.cut = _waiting(group, groups, number_of, earlier)
        elif not group.cut and last_sharing:
            other = groups[max(last_sharing.values())].steps[-1]
            group.cut = _difference(first, other, blueprint.bases[first.base], blueprint.bases[other.base])
        elif not group.cut and number:
            group.cut = "the steps before it run alone"
        if not first.alone:
            last_sharing[first.base] = number
    if groups:
        groups[0].cut = ""


def _waiting(group: Group, groups: list[Group], number_of: dict[str, int], earlier: int) -> str:
    """Why steps that could share the application of the `earlier` group do not."""
    sharer = groups[earlier].steps[0]
    for step in group.steps:
        for name in step.after:
            other = groups[number_of[name]].steps[0] if name in number_of else step
            if other.alone or other.base != step.base:
                return f"{step.name} waits for {name}, which runs in another job, and {sharer.name} does not"
    for step in groups[earlier].steps:
        for name in step.after:
            other = groups[number_of[name]].steps[0] if name in number_of else step
            if (other.alone or other.base != step.base) and not any(each.after for each in group.steps[:1]):
                return f"{group.steps[0].name} need not wait for {name}, as {step.name} must"
    return f"a job takes at most {MAX_GROUP_STEPS} steps and {MAX_GROUP_BYTES // 1000} kB of arguments"


def _difference(step: Step, other: Step, own: Base, others: Base) -> str:
    if own.target != others.target:
        return f"{step.name} runs on {own.target}, and {other.name} on {others.target}"
    conf, other_conf = own.spec.conf, others.spec.conf
    # Each base has a bundle of its own, which is no reason.
    stated = [
        key for spec in (own.spec, others.spec) for key in spec.conf if ": " in spec.origins.get(key, "")
    ]
    keys = sorted({key for key in stated or [*conf, *other_conf] if conf.get(key) != other_conf.get(key)})
    words = [_WORDS.get(key, f"the secret {key}" if is_secret(key) else key) for key in keys]
    more = f" and {len(words) - _MOST_NAMED} more" if len(words) > _MOST_NAMED else ""
    return f"{step.name} differs from {other.name} in {', '.join(words[:_MOST_NAMED]) or 'its files'}{more}"

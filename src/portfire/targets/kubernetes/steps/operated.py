"""What ties the objects of an operated job to their SparkApplication."""

from msgspec.structs import replace

from portfire.spec.conf import K8S
from portfire.spec.job import ROLES, JobSpec
from portfire.spec.manifest.companions import APP_NAME_LABEL
from portfire.spec.templates import append, merge
from portfire.targets.kubernetes.steps.draft import Draft
from portfire.targets.kubernetes.ticket import LAUNCHED_LABEL, SUBMISSION_LABEL, Ticket


def labelled(spec: JobSpec, attempt_id: str) -> JobSpec:
    if not spec.operated:
        return spec
    ticket = replace(Ticket.read(spec.operated.ticket), attempt=int(attempt_id.rpartition("-")[2]))
    labels = {LAUNCHED_LABEL: "true", SUBMISSION_LABEL: str(ticket)}
    settings = {f"{K8S}.{role}.label.{name}": value for role in ROLES for name, value in labels.items()}
    return spec.overlaid(settings, "the operator")


def own_executors(draft: Draft) -> None:
    """Their controller is the driver. Kueue finds their application by this second owner."""
    if draft.spec.operated and draft.executor_template is not None:
        metadata = draft.executor_template.setdefault("metadata", {})
        append(metadata, "ownerReferences", draft.spec.operated.owner | {"controller": False})


def own_objects(draft: Draft) -> None:
    """Owned from birth, they cannot leak and need no patch. Claims are left for the pod, as Spark has it."""
    if not draft.spec.operated:
        return
    labels = {name: draft.metadata["labels"][name] for name in (APP_NAME_LABEL, SUBMISSION_LABEL)}
    for each in (draft.pod, *draft.supports):
        merge(each["metadata"], "labels", labels)
        if each["kind"] != "PersistentVolumeClaim":
            append(each["metadata"], "ownerReferences", draft.spec.operated.owner)

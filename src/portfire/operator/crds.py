"""The CustomResourceDefinitions, made from the models.

A schema names fields and their types, and no more: defaults and checks are the operator's, so that an
object means the same under these definitions and under Kubeflow's.
"""

from collections.abc import Mapping

from portfire.operator.applications.status import Status as ApplicationStatus
from portfire.operator.connect import models as connect
from portfire.operator.resources import APPLICATION, CONNECT, GROUP, SCHEDULED, Kind
from portfire.operator.schedules import models as schedules
from portfire.spec.job import Json
from portfire.spec.manifest.models import ApplicationSpec
from portfire.spec.shapes import Shape, shape_of

_AGE = {"Age": ("date", ".metadata.creationTimestamp")}
_APPLICATION_COLUMNS = {
    "Suspend": ("boolean", ".spec.suspend"),
    "Status": ("string", ".status.applicationState.state"),
    "Attempts": ("string", ".status.executionAttempts"),
    "Start": ("string", ".status.lastSubmissionAttemptTime"),
    "Finish": ("string", ".status.terminationTime"),
    **_AGE,
}
_SCHEDULE_COLUMNS = {
    "Schedule": ("string", ".spec.schedule"),
    "TimeZone": ("string", ".spec.timeZone"),
    "Suspend": ("string", ".spec.suspend"),
    "Last Run": ("date", ".status.lastRun"),
    "Last Run Name": ("string", ".status.lastRunName"),
    **_AGE,
}
_CONNECT_COLUMNS = {
    **_AGE,
    "Status": ("string", ".status.state"),
    "PodName": ("string", ".status.server.podName"),
}
# A group under k8s.io is refused without this annotation. The group is Kubeflow's, and so is its approval.
_APPROVAL = {"api-approved.kubernetes.io": "https://github.com/kubeflow/spark-operator/pull/1298"}
_OPEN = {"x-kubernetes-preserve-unknown-fields": True}


def definitions() -> list[Json]:
    return [
        _definition(APPLICATION, "sparkapp", ApplicationSpec, ApplicationStatus, _APPLICATION_COLUMNS),
        _definition(
            SCHEDULED, "scheduledsparkapp", schedules.ScheduleSpec, schedules.Status, _SCHEDULE_COLUMNS
        ),
        _definition(CONNECT, "sparkconn", connect.ConnectSpec, connect.Status, _CONNECT_COLUMNS),
    ]


def _definition(
    kind: Kind, short_name: str, spec: type, status: type, columns: Mapping[str, tuple[str, str]]
) -> Json:
    singular = kind.name.lower()
    fields = {"apiVersion": "string", "kind": "string", "spec": shape_of(spec), "status": shape_of(status)}
    schema: Json = _schema(fields) | {"required": ["spec"]}
    schema["properties"]["metadata"] = {"type": "object"}
    version = {
        "name": kind.api_version.partition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": form, "jsonPath": path} for name, (form, path) in columns.items()
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": f"{singular}s",
        "singular": singular,
        "shortNames": [short_name],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{singular}s.{GROUP}", "annotations": dict(_APPROVAL)},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def _schema(shape: Shape, name: str = "") -> Json:
    match shape:
        case tuple():  # a choice of words
            return {"type": "string"}
        case [item]:
            return {"type": "array", "items": _schema(item)}
        case {"*": "string"} if name == "resources":  # quantities, which may be bare numbers
            return {"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": True}}
        case {"*": value} if value != "any":
            return {"type": "object", "additionalProperties": _schema(value)}
        case dict() if "*" not in shape:
            return {"type": "object", "properties": {key: _schema(each, key) for key, each in shape.items()}}
        case "string" | "integer" | "boolean":
            return {"type": shape}
        case _ if shape == {"*": "any"} or shape[0].isupper():
            return {"type": "object", **_OPEN}
    raise TypeError(f"the field {name} has no schema for its shape, {shape}")

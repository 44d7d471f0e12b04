"""The settings file."""

import os
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from portfire.errors import InvalidInput
from portfire.spec.files import read_text

TargetKind = Literal["local", "kubernetes"]


class TargetSettings(Struct, rename="camel"):
    kind: TargetKind
    conf: dict[str, str] = {}
    """Spark settings that fill the gaps in each job's own."""
    context: str | None = None
    kubeconfig: str | None = None
    namespace: str | None = None
    image: str | None = None
    service_account: str | None = None
    spark_version: str | None = None


class Settings(Struct):
    targets: dict[str, TargetSettings] = {}


def load_settings(path: Path) -> Settings:
    from portfire.spec.documents import load_document
    from portfire.spec.shapes import to_model

    document: Any = load_document(read_text(path), str(path))
    settings, _ = to_model(document, Settings, str(path))
    for name, target in settings.targets.items():
        if target.kind != "kubernetes" and (
            extra := {k for k, v in document["targets"][name].items() if v} - {"kind", "conf"}
        ):
            raise InvalidInput(f"{path}: targets.{name}.{min(extra)} applies only to a kubernetes target")
        if foreign := [key for key in target.conf if not key.startswith("spark.")]:
            raise InvalidInput(f"{path}: targets.{name}.conf.{foreign[0]} does not start with `spark.`")
        if empty := (document["targets"][name].get("conf") or {}).keys() - target.conf.keys():
            raise InvalidInput(
                f'{path}: targets.{name}.conf.{min(empty)} has no value; write "" for an empty one'
            )
        if target.kubeconfig:
            target.kubeconfig = str(path.parent / os.path.expanduser(target.kubeconfig))
    return settings

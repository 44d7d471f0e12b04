"""The volumes that settings describe, and the driver's scratch space."""

import re

from msgspec import Struct

from portfire.errors import did_you_mean
from portfire.spec import units
from portfire.spec.conf import K8S, Conf
from portfire.spec.job import Json, Role
from portfire.spec.templates import merge
from portfire.targets.kubernetes.names import APP_ID_LABEL
from portfire.targets.kubernetes.steps.basic import with_ids
from portfire.targets.kubernetes.steps.draft import Draft

_CLAIM = "persistentVolumeClaim"
_OPTIONS = {
    "hostPath": (("path",), ("type",)),
    "emptyDir": ((), ("medium", "sizeLimit")),
    "nfs": (("path", "server"), ()),
    _CLAIM: (("claimName",), ("storageClass", "sizeLimit")),
}
"""For each kind of volume, the options that it needs and those that it may have."""
_SCRATCH = "spark-local-dir-"


class Volume(Struct):
    key: str
    kind: str
    name: str
    path: str
    mount: Json
    options: dict[str, str]


def mount_volumes(draft: Draft) -> None:
    for index, volume in enumerate(volumes(draft.conf, "driver")):
        source = _claim(draft, volume, index) if volume.kind == _CLAIM else volume.options
        draft.mount(volume.name, {volume.kind: source}, volume.path, **volume.mount)


def local_dirs(draft: Draft) -> None:
    mounts = draft.container.get("volumeMounts", ())
    folders = [each.get("mountPath", "") for each in mounts if each.get("name", "").startswith(_SCRATCH)]
    if not folders:
        stated = draft.spec.submitter_env.get("SPARK_LOCAL_DIRS") or draft.conf.text("spark.local.dir")
        folders = (stated or draft.names.scratch).split(",")
        in_memory = draft.conf.flag(f"{K8S}.local.dirs.tmpfs")
        for number, folder in enumerate(folders, 1):
            draft.mount(
                f"{_SCRATCH}{number}", {"emptyDir": {"medium": "Memory"} if in_memory else {}}, folder
            )
    draft.env({"SPARK_LOCAL_DIRS": ",".join(folders)})


def volumes(conf: Conf, role: Role) -> list[Volume]:
    prefix = f"{K8S}.{role}.volumes"
    found: list[Volume] = []
    for stem in sorted({".".join(key.split(".")[:2]) for key in conf.under(prefix)}):
        volume = _volume(conf, f"{prefix}.{stem}", *stem.partition(".")[::2])
        if twin := next((other for other in found if other.path == volume.path), None):
            raise conf.invalid(
                f"{volume.key}.mount.path", f"is {volume.path}, where {twin.name} is mounted too"
            )
        found.append(volume)
    return found


def unread_settings(conf: Conf, role: Role) -> list[str]:
    """Keys below a volume that Spark passes over."""
    unread = []
    for volume in volumes(conf, role):
        needed, optional = _OPTIONS[volume.kind]
        known = [f"mount.{each}" for each in ("path", "readOnly", "subPath", "subPathExpr")]
        known += [f"options.{each}" for each in (*needed, *optional)]
        unread += [
            f"{volume.key}.{key} is not a setting of that kind of volume{did_you_mean(key, known)}"
            for key in conf.under(volume.key)
            if key not in known and not (volume.kind == _CLAIM and key.startswith(("label.", "annotation.")))
        ]
    return unread


def _volume(conf: Conf, key: str, kind: str, name: str) -> Volume:
    if kind not in _OPTIONS:
        raise conf.invalid(
            key, f"is of a kind that settings cannot describe: use {', '.join(_OPTIONS)} or a pod template"
        )
    needed, optional = _OPTIONS[kind]
    given = conf.under(key)
    for setting in ("mount.path", *(f"options.{option}" for option in needed)):
        if not given.get(setting):
            raise conf.invalid(f"{key}.{setting}", "must be set, as other settings of that volume are")
    mount: Json = {
        each: given[f"mount.{each}"] for each in ("subPath", "subPathExpr") if given.get(f"mount.{each}")
    }
    if len(mount) > 1:
        raise conf.invalid(f"{key}.mount.subPathExpr", "cannot be combined with mount.subPath")
    if conf.flag(f"{key}.mount.readOnly"):
        mount["readOnly"] = True
    conf.parsed(f"{key}.options.sizeLimit", _claim_size if kind == _CLAIM else units.quantity, None)
    options = {each: given[f"options.{each}"] for each in (*needed, *optional) if f"options.{each}" in given}
    return Volume(key, kind, name, given["mount.path"], mount, options)


def _claim_size(text: str) -> object:
    if re.fullmatch("[0-9]{1,4}", text) and int(text) < 1024:
        raise ValueError(f"a size with a unit, such as {text}Gi")
    return units.quantity(text)


def _claim(draft: Draft, volume: Volume, index: int) -> Json:
    options = volume.options
    name = options["claimName"].replace("OnDemand", f"{draft.names.prefix}-driver-pvc-{index}")
    if "storageClass" in options and "sizeLimit" in options:
        shared = draft.release < (4, 0) or draft.conf.flag(f"{K8S}.legacy.useReadWriteOnceAccessMode")
        spec = {
            "storageClassName": options["storageClass"],
            "accessModes": ["ReadWriteOnce" if shared else "ReadWriteOncePod"],
            "resources": {"requests": {"storage": options["sizeLimit"]}},
        }
        metadata = draft.support("v1", "PersistentVolumeClaim", name, spec=spec)
        labels = with_ids(draft, draft.conf.under(f"{volume.key}.label"))
        metadata["labels"] = labels | {APP_ID_LABEL: draft.names.app_id}
        merge(metadata, "annotations", with_ids(draft, draft.conf.under(f"{volume.key}.annotation")))
    return {"claimName": name, "readOnly": volume.mount.get("readOnly", False)}

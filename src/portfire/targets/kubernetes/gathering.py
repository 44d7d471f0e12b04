"""Reads what spark-submit would read of the caller's machine: templates, conf folders and credentials."""

import re
from pathlib import Path

from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.spec.conf import K8S
from portfire.spec.files import path_of, read_bytes, read_text, scheme
from portfire.spec.installation import Submitter
from portfire.spec.job import ROLES, JobSpec
from portfire.targets.kubernetes import keys

_MAX_CONFIG_MAP = 1 << 20
_MAX_CONF_FILES = 900 << 10
"""spark.properties shares their ConfigMap."""
_NOT_CONF = re.compile(r".*\.(template|gz|zip|jar|tar)|spark.*(conf|properties)")
_CONFIG_MAP_KEY = re.compile(r"(?!\.\.)[-._a-zA-Z0-9]{1,253}")
_INHERITED = ("PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON", "SPARK_LOCAL_DIRS")


def gather(spec: JobSpec, by: Submitter) -> JobSpec:
    spec = _named_files(spec, by)
    if spec.extras:  # a manifest means the same whoever submits it
        return spec
    environment = by.spark_environment
    inherited = {name: environment[name] for name in _INHERITED if environment.get(name)}
    user = environment.get("SPARK_USER") or environment.get("HADOOP_USER_NAME") or by.user
    spec = replace(_templates(spec, by), submitter_env=inherited | {"SPARK_USER": user})
    if by.conf_folder and by.conf_folder.is_dir():
        files, notes = _text_files(by.conf_folder, _MAX_CONF_FILES, leave_out=_NOT_CONF)
        spec = replace(spec, conf_files=files).noting(*notes)
    if stated := environment.get("HADOOP_CONF_DIR"):
        if not (folder := by.folder / stated).is_dir():
            raise InvalidInput(f"$HADOOP_CONF_DIR is {stated}, which is not a folder")
        files, notes = _text_files(folder, _MAX_CONFIG_MAP)
        spec = replace(spec, hadoop_files=files).noting(*notes)
    return spec


def _read(spec: JobSpec, key: str, by: Submitter, as_text: bool) -> bytes:
    uri = spec.conf[key]
    if scheme(uri) not in ("file", "local"):
        raise spec.settings.invalid(key, "must be a file on this machine; download it, and give its path")
    path = by.folder / path_of(uri)
    try:
        return read_text(path).encode() if as_text else read_bytes(path, _MAX_CONFIG_MAP)
    except InvalidInput as error:
        raise spec.settings.invalid(key, f"cannot be read: {error}") from None


def _named_files(spec: JobSpec, by: Submitter) -> JobSpec:
    conf = spec.conf
    binary = [f"{keys.DRIVER_AUTH}.{setting}" for setting in keys.CREDENTIAL_FILES]
    binary += [key for key in keys.KEYTABS if key in conf and scheme(conf[key]) != "local"][:1]
    text = [keys.KRB5_FILE]
    if keys.VOLCANO_STEP in spec.settings.listed(keys.FEATURE_STEPS):
        text.append(keys.POD_GROUP_FILE)
    files = {conf[key]: _read(spec, key, by, key in text) for key in (*binary, *text) if key in conf}
    return replace(spec, files=spec.files | files)


def _templates(spec: JobSpec, by: Submitter) -> JobSpec:
    for role in ROLES:
        if (key := f"{K8S}.{role}.podTemplateFile") not in spec.conf:
            continue
        from portfire.spec.documents import load_document
        from portfire.spec.shapes import conform

        source = spec.conf[key]
        pod, notes = conform(load_document(_read(spec, key, by, True).decode(), source), "Pod", source)
        if pod.get("kind", "Pod") != "Pod":
            raise InvalidInput(f"{source}: kind is {pod['kind']}, but a pod template must be a Pod")
        pod = {"apiVersion": "v1", "kind": "Pod"} | pod
        spec = replace(spec, templates=spec.templates | {role: pod}).noting(*notes)
    return spec


def _text_files(
    folder: Path, room: int, leave_out: re.Pattern[str] | None = None
) -> tuple[dict[str, str], list[str]]:
    """The files that a ConfigMap can hold, smallest first, and a note for each of the others."""
    try:
        paths = [
            p for p in folder.iterdir() if p.is_file() and not (leave_out and leave_out.fullmatch(p.name))
        ]
    except OSError as error:
        raise InvalidInput(f"{folder}: {error.strerror}") from None
    files, notes = {}, []
    for path in sorted(paths, key=lambda path: (path.stat().st_size, path.name)):
        try:
            if not _CONFIG_MAP_KEY.fullmatch(path.name):
                raise InvalidInput(f"{path}: has a name that a ConfigMap cannot hold")
            if (size := path.stat().st_size + len(path.name)) > room:
                raise InvalidInput(f"{path}: does not fit in a ConfigMap")
            files[path.name] = read_text(path)
            room -= size
        except InvalidInput as reason:
            notes.append(f"left out of the driver's configuration: {reason}")
    return files, notes

"""Finds a job's local dependencies, and attaches as many as one ConfigMap holds."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.spec.files import FILE_LISTS, is_local, path_of, read_bytes, split_alias
from portfire.spec.job import JobSpec
from portfire.targets.kubernetes import keys

MAX_ATTACHED = 900 << 10


def pack(spec: JobSpec, folder: Path) -> tuple[JobSpec, dict[str, Path]]:
    """The job with its local files named by absolute URIs, and those files that must be uploaded."""
    spec = _resolved(spec, folder)
    paths = {uri: Path(path_of(split_alias(uri)[0])) for uri in spec.local_dependencies}
    if spec.language == "java" and not spec.main_class and spec.application in paths:
        spec = replace(spec, main_class=_main_class(paths[spec.application]))
    sizes = {uri: path.stat().st_size for uri, path in paths.items()}
    attached, large, room = {}, {}, MAX_ATTACHED
    for uri in sorted(paths, key=sizes.__getitem__):
        if sizes[uri] <= room:
            attached[uri] = read_bytes(paths[uri], MAX_ATTACHED)
            room -= sizes[uri]
        else:
            large[uri] = paths[uri]
    if large and not spec.conf.get(keys.UPLOAD_PATH):
        raise InvalidInput(
            f"the job's local files come to {sum(sizes.values()) >> 10:,} KiB, and only"
            f" {MAX_ATTACHED >> 10} KiB can travel with it; set {keys.UPLOAD_PATH}"
            f" (such as s3a://bucket/spark) for {', '.join(path.name for path in large.values())}"
        )
    return replace(spec, files=spec.files | attached), large


def _resolved(spec: JobSpec, folder: Path) -> JobSpec:
    application, conf = spec.application, dict(spec.conf)
    if spec.has_local_application:
        application = _file_uri(folder / path_of(application))
    for key in FILE_LISTS:
        try:
            uris = [each for uri in spec.settings.listed(key) for each in _expanded(uri, folder)]
        except InvalidInput as error:
            raise spec.settings.invalid(key, f"cannot be sent: {error}") from None
        if uris:
            conf[key] = ",".join(dict.fromkeys(uris))
    return replace(spec, application=application, conf=conf)


def _expanded(uri: str, folder: Path) -> list[str]:
    if not is_local(uri):
        return [uri]
    name, alias = split_alias(uri)
    if "/" in alias or alias.startswith("#..") or alias in ("#", "#."):
        raise InvalidInput(f"what follows the `#` of {uri} must be a plain file name")
    name = path_of(name)
    if os.path.exists(folder / name) or not re.search(r"[*?\[]", name):
        return [_file_uri(folder / name) + alias]
    from glob import glob

    matches = sorted(glob(name, root_dir=folder, include_hidden=True))
    if not matches:
        raise InvalidInput(f"{name} matches no file")
    if alias and len(matches) > 1:
        raise InvalidInput(f"{name} matches {len(matches)} files, which cannot all be named {alias[1:]}")
    return [_file_uri(folder / match) + alias for match in matches]


def _file_uri(path: Path) -> str:
    if os.path.isdir(path):
        raise InvalidInput(f"{path} is a folder; pack it into a .zip")
    if not os.path.isfile(path):
        raise InvalidInput(f"{path} is not a file on this machine; write local:// for a file in the image")
    return Path(os.path.abspath(path)).as_uri()


def _main_class(jar: Path) -> str:
    import zipfile

    try:
        with zipfile.ZipFile(jar) as archive, archive.open("META-INF/MANIFEST.MF") as stream:
            manifest = stream.read(1 << 20).decode(errors="replace")
    except KeyError:
        manifest = ""
    except (OSError, zipfile.BadZipFile) as error:
        raise InvalidInput(f"{jar} does not end in .py or .R, and cannot be read as a jar: {error}") from None
    # Long lines are folded, with a space at the start of each continuation.
    if match := re.search(r"(?im)^Main-Class: *(\S+)", re.sub(r"\r?\n ", "", manifest)):
        return match[1]
    raise InvalidInput(f"{jar} names no Main-Class in its manifest; give one with --class")

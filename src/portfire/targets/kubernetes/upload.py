"""Sends the files that are too large to attach to `spark.kubernetes.file.upload.path`."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from portfire.errors import PortfireError
from portfire.spec.files import BUCKET_SCHEMES, delivered_name, path_of, scheme
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_message
from portfire.targets import buckets
from portfire.targets.kubernetes import keys
from portfire.targets.kubernetes.names import as_uuid

_SCHEMES = ("file", *BUCKET_SCHEMES)


def destinations(spec: JobSpec, files: Mapping[str, Path], by: Submitter) -> dict[str, str]:
    root = spec.conf[keys.UPLOAD_PATH].rstrip("/")
    if scheme(root) not in _SCHEMES:
        raise spec.settings.invalid(
            keys.UPLOAD_PATH,
            f"is on {scheme(root)}, and Portfire uploads only to {', '.join(_SCHEMES)};"
            " copy the files there yourself, and name them by their URIs",
        )
    if scheme(root) == "file" and not root.startswith("file:"):
        root = (by.folder / root).as_uri()
    return {
        uri: f"{root}/spark-upload-{as_uuid(os.urandom(16).hex())}/{quote(delivered_name(uri))}"
        for uri in files
    }


def send(spec: JobSpec, files: Mapping[str, Path], by: Submitter) -> None:
    for uri, path in files.items():
        destination = spec.uploads[uri]
        try:
            if scheme(destination) == "file":
                copy = Path(path_of(destination))
                copy.parent.mkdir(parents=True)
                shutil.copyfile(path, copy)
            else:
                key = unquote(urlsplit(destination).path).lstrip("/")
                buckets.connect(buckets.access(destination, spec.settings, by.environment)).put(key, path)
        except Exception as error:  # each store, and each source of credentials, has errors of its own
            raise PortfireError(
                mask_message(f"cannot upload {path} to {destination}: {buckets.cause(error)}", spec)
            ) from None

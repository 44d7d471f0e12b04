"""The file that a run is for, where no trigger has found it."""

import os

from portfire.errors import InvalidInput, PortfireError
from portfire.spec.conf import Conf
from portfire.spec.files import BUCKET_SCHEMES, is_local, path_of, scheme
from portfire.spec.installation import Submitter
from portfire.spec.masking import mask_text
from portfire.workflows.blueprint import Blueprint, Facts

_PATIENCE = 20


def facts_of(file: str | None, by: Submitter) -> Facts:
    """A folder's size is that of all the files in it. A URI's is not known yet."""
    if file is None or not is_local(file):
        return Facts(file=file)
    path = os.path.abspath(by.folder / path_of(file))
    if not file or not os.path.exists(path):
        raise InvalidInput(f"--file {file!r} does not exist")
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return Facts(file=path, file_size=sum(map(os.path.getsize, filter(os.path.isfile, [path, *inside]))))


def size_in_bucket(uri: str, blueprint: Blueprint, by: Submitter) -> int:
    from obstore.exceptions import BaseError

    from portfire.targets import buckets

    unknown = f"the workflow needs the size of {mask_text(uri)}"
    if scheme(uri) not in BUCKET_SCHEMES or uri.count("/") < 3:
        raise InvalidInput(f"{unknown}, which can be found only for a path, or an object in a bucket")
    try:
        store = buckets.connect(buckets.access(uri, bucket_settings(blueprint), by.environment), _PATIENCE)
        return store.head(uri.split("/", 3)[3])["size"]
    except FileNotFoundError:
        raise InvalidInput(f"{unknown}, which does not exist") from None
    except (BaseError, OSError, ValueError) as error:
        raise PortfireError(f"{unknown}: {mask_text(buckets.cause(error))}") from None


def bucket_settings(blueprint: Blueprint) -> Conf:
    """Where steps differ in their settings, the earliest wins."""
    conf: dict[str, str] = {}
    for step in blueprint.steps:
        conf = blueprint.bases[step.base].spec.conf | step.session | conf
    return Conf(conf, {})

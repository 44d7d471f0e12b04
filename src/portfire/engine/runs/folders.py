"""What a run keeps under `PORTFIRE_HOME`."""

import logging
import os
import re
import shutil
from pathlib import Path

from portfire.errors import InvalidInput, PortfireError
from portfire.workflows.blueprint import Blueprint
from portfire.workflows.placeholders import texts_in
from portfire.workflows.triggering import names

_LINKS = "file"
_BESIDE_THE_FILE = re.compile(r"\$\{file\}[^/,\s]")

log = logging.getLogger(__name__)


def readable(file: str, blueprint: Blueprint, folder: Path) -> str:
    """The file, or a link to it whose name Spark takes as it is written."""
    if names.spark_can_read(file):
        return file
    texts = texts_in([[step.arguments, step.values, step.session] for step in blueprint.steps])
    here = file.startswith("/") and all(base.here for base in blueprint.bases)
    if not here or any(map(_BESIDE_THE_FILE.search, texts)):  # such a path would be beside the link
        raise InvalidInput("Spark would misread the file's name; rename it without * ? [ ] { } : or \\")
    link = folder / _LINKS / names.readable_name(os.path.basename(file))
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(file)
    except OSError as error:
        raise InvalidInput(
            f"Spark would misread the file's name, and no link can be made: {error.strerror}"
        ) from None
    return str(link)


def tidy(folder: Path) -> None:
    """After a success. What a step has written beside the link to its file is a result, and stays."""
    if any(not path.is_symlink() for path in folder.glob(f"{_LINKS}/*")):
        log.warning("%s is kept, as a step has written to %s", folder, folder / _LINKS)
    else:
        shutil.rmtree(folder, ignore_errors=True)


def remove(folder: Path, dry_run: bool) -> int:
    """Returns how many bytes it held. Links are not followed."""
    try:
        paths = (os.path.join(parent, name) for parent, _, files in os.walk(folder) for name in files)
        size = sum(os.lstat(path).st_size for path in paths)
        if not dry_run:
            shutil.rmtree(folder)
    except OSError as error:
        raise PortfireError(f"cannot clean {folder}: {error.filename}: {error.strerror or error}") from None
    return size

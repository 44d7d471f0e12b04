"""Where the steps' own files are, for the driver and for executors."""

from __future__ import annotations

import os
import posixpath
import zipfile
from typing import NamedTuple

from portfire.driver import scripts

IN_BUNDLE = "portfire_steps"
"""The bundle's folder of steps. It keeps their modules off the path of other steps."""


class Source(NamedTuple):
    path: str
    for_workers: str
    """Its folder, as a Python worker finds it among the application's files."""


def locate(name: str, unpacked: str) -> Source:
    if os.path.isabs(name):
        return Source(name, scripts.folder_of(name))
    inside = posixpath.join(os.path.basename(_bundle()), IN_BUNDLE, posixpath.dirname(name))
    return Source(os.path.join(unpacked, IN_BUNDLE, name), inside.rstrip("/"))


def unpack(names: list[str], folder: str) -> None:
    if all(map(os.path.isabs, names)):
        return
    with zipfile.ZipFile(_bundle()) as bundle:
        bundle.extractall(folder, [name for name in bundle.namelist() if name.startswith(f"{IN_BUNDLE}/")])


def _bundle() -> str:
    return __file__[: __file__.rindex(os.path.join(os.sep, "portfire", "driver"))]

"""Makes the runner a job's application, and packs what a driver on another machine needs of this one."""

import ast
import hashlib
import io
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

import portfire
from portfire.driver.steps.sources import IN_BUNDLE
from portfire.errors import InvalidInput, PortfireError
from portfire.home import Home
from portfire.spec.files import read_bytes
from portfire.spec.job import DEFAULT, JobSpec

_PACKAGE = Path(portfire.__file__).parent
_RUNNER = _PACKAGE / "driver/steps/main.py"
_PY_FILES = "spark.submit.pyFiles"
_MAX_BYTES = 64 << 20
_FOR_SHARING = {
    # A small step need not wait for a large one's tasks.
    "spark.scheduler.mode": "FAIR",
    # Spark's 100 classes suit one script. Many would push each other's out, to be compiled again.
    "spark.sql.codegen.cache.maxEntries": "2000",
}


def carrying(
    spec: JobSpec, sources: Iterable[Path], folder: Path, here: bool, home: Home
) -> tuple[JobSpec, dict[Path, str]]:
    """The unprepared job, and each source's name for `Step.source`. `folder` is the workflow's."""
    paths = {source: Path(os.path.abspath(folder / source)) for source in sources}
    spec = replace(spec, application=str(_RUNNER), main_class=None).underlaid(_FOR_SHARING, DEFAULT)
    if here:
        return spec, {source: str(path) for source, path in paths.items()}
    root = Path(os.path.commonpath([os.path.abspath(folder), *(path.parent for path in paths.values())]))
    members = {f"portfire/{path.relative_to(_PACKAGE)}": _content(path) for path in _runner_files()}
    room = _MAX_BYTES
    for path in _with_local_modules(paths.values()):
        members[f"{IN_BUNDLE}/{path.relative_to(root)}"] = content = _content(path)
        if (room := room - len(content)) < 0:
            raise InvalidInput(
                f"{path}: the steps and the modules beside them come to more than {_MAX_BYTES >> 20} MiB;"
                " install large packages in the image"
            )
    listed = [_kept(_zipped(members), home).as_uri(), *spec.settings.listed(_PY_FILES)]
    spec = spec.overlaid({_PY_FILES: ",".join(listed)}, spec.origins.get(_PY_FILES, "the workflow's steps"))
    return spec, {source: str(path.relative_to(root)) for source, path in paths.items()}


def _runner_files() -> list[Path]:
    found = [_PACKAGE / "__init__.py", *_PACKAGE.glob("authoring.py")]
    return [*found, *_PACKAGE.glob("driver/*.py"), *_PACKAGE.glob("driver/steps/*.py")]


def _content(path: Path) -> bytes:
    return read_bytes(path, _MAX_BYTES)


def _with_local_modules(sources: Iterable[Path]) -> set[Path]:
    """A step's path starts with its folder. A package found there is taken whole."""
    waiting = [(source, source.parent) for source in sources]
    seen = set(waiting)
    tried: set[Path] = set()
    while waiting:
        path, first_on_path = waiting.pop()
        for place in {first_on_path / name for name in _imported(path)} - tried:
            tried.add(place)
            found = {(module, first_on_path) for module in _modules_at(place)} - seen
            seen |= found
            waiting += found
    return {path for path, _ in seen}


def _imported(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(_content(path) if path.suffix.lower() != ".sql" else b"")
    except (SyntaxError, ValueError, RecursionError):  # the driver's Python will say so, or is newer
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _modules_at(place: Path) -> Iterator[Path]:
    if (module := place.with_name(f"{place.name}.py")).is_file():
        yield module
    for parent, folders, files in os.walk(place):
        folders[:] = filter(str.isidentifier, folders)
        yield from (Path(parent, name) for name in files if name.endswith(".py") and name[:-3].isidentifier())


def _zipped(members: dict[str, bytes]) -> bytes:
    """The same files give the same bytes. Folders are listed, for packages with no `__init__.py`."""
    folders = {f"{parent}/": b"" for name in members for parent in Path(name).parents[:-1]}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted((members | folders).items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _kept(content: bytes, home: Home) -> Path:
    path = home.bundles / f"portfire-{hashlib.sha256(content).hexdigest()[:20]}.zip"
    home.prepare()
    try:
        if not path.exists():
            home.bundles.mkdir(exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise PortfireError(f"cannot write {path}: {error.strerror}") from None
    return path

"""Runs a script in a forked process that has pyspark loaded already, as `python script` would run it."""

from __future__ import annotations

import builtins
import ctypes
import gc
import os
import sys
import weakref
import zipfile
from contextlib import suppress
from importlib import import_module
from importlib.machinery import SourceFileLoader, all_suffixes
from types import ModuleType
from typing import Iterable, NoReturn
from zipimport import zipimporter

_PRELOADED = (
    "pyspark",
    "pyspark.sql",
    "pyspark.sql.functions",
    "pyspark.sql.window",
    "pyspark.java_gateway",
    "encodings.idna",
)
# Spark 4 imports these on first use. It asks the last whether numpy is installed.
_PRELOADED_SINCE_4 = (
    *(f"pyspark.sql.classic.{name}" for name in ("column", "dataframe", "window")),
    "pyspark.testing.utils",
)


def preload() -> None:
    """Imports what nearly every job would. Starts no thread, and does not connect to the JVM."""
    for name in _PRELOADED:
        import_module(name)
    for name in () if sys.modules["pyspark"].__version__.startswith("3.") else _PRELOADED_SINCE_4:
        with suppress(ImportError):
            import_module(name)
    gc.freeze()  # or each child's collector would copy every page


def shadowed(places: Iterable[str]) -> str | None:
    """A loaded module that a fresh Python might find elsewhere: in these folders, archives or `.py` files."""
    for place in places:
        for name in _modules_in(place):
            module = sys.modules.get(name)
            if module is None or name in ("__main__", "portfire", *sys.builtin_module_names):
                continue
            if not (getattr(module, "__file__", None) or "").startswith(os.path.join(place, name)):
                return name
    return None


def folder_of(script: str) -> str:
    """What Python puts first on a script's path."""
    return os.path.dirname(os.path.realpath(script))


def run_script(path: str, arguments: list[str]) -> NoReturn:
    """Ends the process as Python does: it joins threads, calls `atexit`, and closes the files left open.

    The caller's `finally` blocks do not run, but its `atexit` functions and its objects' `__del__` do. So a
    py4j connection that came through the fork must be disowned first.
    """
    sys.argv = [path, *arguments]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = folder_of(path)
    _forget_parent()
    leave(_execute(os.path.join(os.getcwd(), path)))


def leave(code: int) -> NoReturn:
    """Python's own orderly exit, without unwinding the stack that came through the fork."""
    ctypes.pythonapi.Py_Exit(ctypes.c_int(code & 0xFF))
    raise AssertionError


def _modules_in(place: str) -> set[str]:
    try:
        if os.path.isdir(place):
            files = os.listdir(place)
            packages = (f"{name}/__init__.py" for name in files if name in sys.modules)
            files += [name for name in packages if os.path.exists(os.path.join(place, name))]
        elif place.endswith(".py"):
            files = [os.path.basename(place)]
        else:
            with zipfile.ZipFile(place) as archive:
                files = archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return set()
    endings = (*all_suffixes(), "/__init__.py", "/__init__.pyc")
    return {name[: -len(ending)] for name in files for ending in endings if name.endswith(ending)}


def _forget_parent() -> None:
    # Listings of folders may be stale. Those of archives are slow to make again.
    for place, finder in list(sys.path_importer_cache.items()):
        if not isinstance(finder, zipimporter):
            del sys.path_importer_cache[place]
    weakref.finalize._registry.clear()  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:  # unlike `random`, it is not seeded again by a fork
        sys.modules["numpy.random"].seed()


def _execute(path: str) -> int:
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__loader__=loader, __annotations__={}, __builtins__=builtins)
    vars(main).update(__file__=path, __cached__=None)
    try:
        source = loader.get_data(path)
    except OSError as error:
        cause = f"[Errno {error.errno}] {error.strerror}"
        print(f"{sys.executable}: can't open file {path!r}: {cause}", file=sys.stderr)
        return 2
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except SystemExit as request:
        return exit_code(request)
    except BaseException as error:
        failure = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
    else:
        return 0
    try:
        sys.excepthook(type(failure), failure, failure.__traceback__)
    except SystemExit as request:
        return exit_code(request)
    except BaseException:
        sys.__excepthook__(type(failure), failure, failure.__traceback__)
    return 130 if isinstance(failure, KeyboardInterrupt) else 1


def exit_code(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return request.code or 0
    with suppress(Exception):
        print(request.code, file=sys.stderr)
    return 1

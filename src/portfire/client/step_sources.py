"""Finds and inspects the files that steps name, each only once."""

import ast
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from portfire.client.job_python import run_in_job_python
from portfire.errors import InvalidInput, did_you_mean
from portfire.spec.files import read_bytes, read_text
from portfire.spec.installation import Submitter
from portfire.workflows import queries
from portfire.workflows.blueprint import Kind
from portfire.workflows.inspection import Import, Module, Part, inspect_python
from portfire.workflows.placeholders import FACTS
from portfire.workflows.sharing import reached, taken_by_name

_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"


class Code(Struct):
    parts: list[tuple[str, Part]] = []
    alone: str | None = None
    takes: Collection[str] = ()
    """The parameters and facts that it is given by name."""


class Sources:
    def __init__(self, folder: Path, by: Submitter) -> None:
        self._folder = folder
        self._by = by
        self._modules: dict[Path, Module | SyntaxError] = {}
        self._code: dict[tuple[object, ...], Code] = {}

    def code(
        self, kind: Kind, path: Path, entry: str | None, inputs: tuple[str, ...], names: list[str], where: str
    ) -> Code:
        """`names` are the step's parameters."""
        key = (kind, path, entry, inputs, "item" in names)
        if key not in self._code:
            require_file(path, where)
            known = dict.fromkeys([*names, *FACTS])
            if kind == "sql":
                script = queries.read_script(read_text(path), known, str(path))
                alone = queries.shared_by(script, self._shown(path))
                self._code[key] = Code(alone=alone, takes=queries.names_in(script) & known.keys())
            else:
                self._code[key] = self._python(path, entry, inputs, names, where)
        return self._code[key]

    def _python(
        self, path: Path, entry: str | None, inputs: tuple[str, ...], names: list[str], where: str
    ) -> Code:
        own = self._module(path)
        if isinstance(own, SyntaxError):
            if run_in_job_python(["-c", _COMPILE, str(path)], self._by).returncode:
                raise InvalidInput(f"{path}{f':{own.lineno}' if own.lineno else ''}: {own.msg}")
            alone = f"{self._shown(path)}:{own.lineno} is in a newer Python than Portfire can inspect"
            return Code(alone=alone, takes=names if entry else ())
        modules = self._with_imports(path, own)
        code = Code(reached(modules, entry))
        if entry is None:
            return code
        if entry not in own.functions and not own.others & {entry, "*"}:
            hint = did_you_mean(entry, own.functions)
            raise InvalidInput(f"{where}: {self._shown(path)} has no function {entry}{hint}")
        found = [module.functions[entry] for module in modules.values() if entry in module.functions]
        if not found or (entry in own.others and (entry in own.functions or len(found) > 1)):
            code.takes = names
        elif _may_be_rewrapped(found[0]):
            named = {each.arg for each in ast.walk(found[0].args) if isinstance(each, ast.arg)}
            code.takes = {*names, *named.intersection(FACTS)}
        else:
            taken = taken_by_name(found[0], inputs, dict.fromkeys([*names, *FACTS]), where)
            code.takes = taken | set(names if found[0].args.kwarg else ())
        return code

    def _module(self, path: Path) -> Module | SyntaxError:
        if path not in self._modules:
            try:
                self._modules[path] = inspect_python(read_bytes(path), str(path))
            except SyntaxError as error:
                self._modules[path] = error
        return self._modules[path]

    def _with_imports(self, path: Path, own: Module) -> dict[str, Module]:
        """One that cannot be parsed is left out: the import may never be reached."""
        found, waiting = {path: own}, [path]
        first_on_path = path.resolve().parent if path.is_symlink() else path.parent
        for importer in waiting:
            wanted = (each for part in found[importer].parts.values() for each in part.imports)
            for other in (file for each in wanted for file in _files_of(each, importer, first_on_path)):
                if other not in found and isinstance(module := self._module(other), Module):
                    found[other] = module
                    waiting.append(other)
        return {self._shown(file): module for file, module in found.items()}

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path)


def require_file(path: Path, where: str) -> None:
    if os.path.isfile(path):
        return
    if os.path.exists(path):
        raise InvalidInput(f"{where} names {path}, which is not a file")
    neighbours = os.listdir(path.parent) if os.path.isdir(path.parent) else []
    raise InvalidInput(
        f"{where} names {path}, which does not exist{did_you_mean(path.name[:200], neighbours)}"
    )


def _may_be_rewrapped(function: ast.FunctionDef) -> bool:
    """A decorator other than `step` may supply parameters of its own."""
    called = (each.func if isinstance(each, ast.Call) else each for each in function.decorator_list)
    return not all(isinstance(each, ast.Attribute) and each.attr == "step" for each in called)


def _files_of(wanted: Import, importer: Path, first_on_path: Path) -> Iterator[Path]:
    place = importer.parents[min(wanted.level, len(importer.parents)) - 1] if wanted.level else first_on_path
    for word in wanted.module.split("."):
        yield from filter(os.path.isfile, (place / f"{word}.py", place / word / "__init__.py"))
        place /= word

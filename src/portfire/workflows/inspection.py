"""What a step's source says about itself, read without running it.

This can only see what is spelt out. The runner stops a step that reaches for shared state in another way.
"""

import ast
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from portfire.workflows.builders import Asked, Builders

AT_IMPORT = ""
AS_MAIN = "__main__"
"""With the names of its functions and classes, these are the parts of a module."""

_SHARED = {
    **dict.fromkeys(("_jvm", "_jsc", "_gateway", "_jsparkSession"), "the JVM"),
    "hadoopConfiguration": "Hadoop's settings",
    "setSystemProperty": "the JVM's properties",
    **dict.fromkeys(("addFile", "addPyFile", "addArchive"), "the application's files"),
    **dict.fromkeys(("addArtifact", "addArtifacts"), "the application's files"),
    "setCheckpointDir": "the application's checkpoint folder",
    "cancelAllJobs": "other steps' jobs",
}
ADDS_TO_APPLICATION = re.compile(r"(?:^|;)\s*(ADD\s+(?:JAR|FILE|ARCHIVE))S?\s", re.IGNORECASE)


class Import(Struct, frozen=True):
    module: str
    level: int = 0


class Part(Struct):
    names: set[str] = set()
    """All that it mentions, among which are the other parts that it may run."""
    imports: list[Import] = []
    asked: list[Asked] = []
    shared: list[tuple[int, str]] = []
    """The lines that reach for what steps share, and how."""
    starts: int = 0
    """How many calls could make a Spark context."""


class Module(Struct):
    parts: dict[str, Part]
    functions: dict[str, ast.FunctionDef]
    others: set[str]
    """Names that are bound in some other way, such as by an import. `*` if there may be more."""


def inspect_python(source: bytes, file: str) -> Module:
    """Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(source, file, "exec", dont_inherit=True)  # some faults are found only after parsing
            tree = ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None
    builders = Builders(tree)
    module = Module(defaultdict(Part), {}, set())
    defined = Counter[str]()
    for name, statement in _parts(tree):
        for node, certain in _walk(statement):
            _note(node, module.parts[name])
            module.parts[name].asked += builders.asked_by(node, certain)
            if name == AT_IMPORT:
                module.others |= set(_bound_by(node))
        if isinstance(statement, ast.FunctionDef) and name != AS_MAIN:
            module.functions[name] = statement
            defined[name] += 1
        elif isinstance(statement, ast.ClassDef):
            module.others.add(name)
    module.others |= {name for name, times in defined.items() if times > 1}
    module.parts = dict(module.parts)
    return module


def _parts(tree: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    for statement in tree.body:
        match statement:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name, statement
            case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
                yield from ((AS_MAIN, each) for each in statement.body)
                yield from ((AT_IMPORT, each) for each in statement.orelse)
            case _:
                yield AT_IMPORT, statement


def _walk(statement: ast.stmt) -> Iterator[tuple[ast.AST, bool]]:
    """Each node, and whether it is outside every branch and loop."""
    waiting: list[tuple[ast.AST, bool]] = [(statement, True)]
    while waiting:
        node, certain = waiting.pop()
        yield node, certain
        branches = isinstance(node, ast.If | ast.IfExp | ast.For | ast.While | ast.Match | ast.BoolOp)
        certain = certain and not branches and not isinstance(node, ast.ExceptHandler)
        waiting += ((child, certain) for child in reversed(list(ast.iter_child_nodes(node))))


def _note(node: ast.AST, part: Part) -> None:
    match node:
        case ast.Name(id=name):
            part.names.add(name)
        case ast.Attribute(attr=name):
            part.names.add(name)
            part.starts += name == "getOrCreate"
            if name in _SHARED:
                part.shared.append((node.end_lineno or node.lineno, f"reaches for {_SHARED[name]} ({name})"))
        case ast.Import(names=aliases):
            part.imports += [Import(alias.name) for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            part.imports += [Import(f"{module or ''}.{alias.name}".lstrip("."), level) for alias in aliases]
            part.names |= {alias.name for alias in aliases if alias.asname}
        case ast.Call(func=ast.Name("SparkContext") | ast.Attribute(attr="SparkContext")):
            part.starts += 1
        case ast.Call(
            func=ast.Attribute(attr="sql"),
            args=[
                ast.Constant(str(text))
                | ast.JoinedStr([ast.Constant(str(text)), *_])
                | ast.BinOp(ast.Constant(str(text))),
                *_,
            ],
        ) if added := ADDS_TO_APPLICATION.search(text):
            part.shared.append((node.lineno, adding(added)))


def adding(added: re.Match[str]) -> str:
    return f"reaches for the application's files ({' '.join(added[1].upper().split())})"


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.alias(name=name, asname=alias):
            yield alias or name

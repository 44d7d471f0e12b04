"""The settings that a script's own `SparkSession.builder`, `SparkConf` or `SparkContext` asks for."""

import ast
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

MASTER = "spark.master"
REMOTE = "spark.remote"
CATALOG = "spark.sql.catalogImplementation"

_OF_ONE_KEY = {"master": MASTER, "setMaster": MASTER, "remote": REMOTE}
_Pair = tuple[ast.expr | None, ast.expr | None]


class Asked(Struct, frozen=True):
    key: str | None
    value: str | None
    """Either is None where it is computed."""
    line: int
    certain: bool
    """It is in no branch or loop."""


class Builders:
    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        words = {node.id for node in nodes if isinstance(node, ast.Name)}
        words |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        self._has_builder = bool(words & {"builder", "Builder"})
        self._has_conf = "SparkConf" in words
        self._constants = _constants(nodes)
        self._confs = {
            target.id
            for node in nodes
            if isinstance(node, ast.Assign) and _root(node.value) == "SparkConf"
            for target in node.targets
            if isinstance(target, ast.Name)
        }
        self._loops = {
            (inner, node.target.elts[0].id): node.iter
            for node in nodes
            if isinstance(node, ast.For) and isinstance(node.target, ast.Tuple) and node.target.elts
            if isinstance(node.target.elts[0], ast.Name)
            for inner in ast.walk(node)
            if isinstance(inner, ast.Call)
        }
        """For a call within `for key, value in pairs`, the pairs."""

    def asked_by(self, node: ast.AST, certain: bool) -> Iterator[Asked]:
        if not isinstance(node, ast.Call):
            return
        line = node.func.end_lineno or node.lineno
        for key, value in self._pairs(node):
            if isinstance(key, ast.Name) and (looped := self._loops.get((node, key.id))):
                for each, _ in self._entries(looped):
                    yield Asked(self._text(each), None, line, certain=False)
            else:
                yield Asked(self._text(key), self._text(value), line, certain)

    def _pairs(self, call: ast.Call) -> Iterator[_Pair]:
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        first = call.args[0] if call.args else named.get("key")
        second = call.args[1] if len(call.args) > 1 else named.get("value")
        of_spark = (self._text(first) or "").startswith("spark.")
        match call.func:
            case ast.Name("SparkContext") | ast.Attribute(attr="SparkContext"):
                if master := first or named.get("master"):
                    yield ast.Constant(MASTER), master
                if named.keys() - {"master", "appName", "conf"} or len(call.args) > 2:
                    yield None, None
            case ast.Attribute(attr="enableHiveSupport") | ast.Name("HiveContext"):
                yield ast.Constant(CATALOG), ast.Constant("hive")
            case ast.Attribute(attr="master" | "setMaster" | "remote" as method):
                if method == "setMaster" or self._has_builder:
                    yield ast.Constant(_OF_ONE_KEY[method]), first or next(iter(named.values()), None)
            case ast.Attribute(attr="config") if self._has_builder or of_spark:
                if "map" in named:
                    yield from self._entries(named["map"])
                elif first:
                    yield first, second
                elif None in named or ("conf" in named and not self._has_conf):
                    yield None, None
            case ast.Attribute(attr="set" | "setIfMissing", value=owner) if self._has_conf:
                of_session = isinstance(owner, ast.Attribute) and owner.attr == "conf"
                if (of_spark and not of_session) or _root(owner) in {"SparkConf", *self._confs}:
                    yield first, second
            case ast.Attribute(attr="setAll") if self._has_conf:
                yield from self._entries(first)
            case ast.Attribute(attr="setExecutorEnv"):
                yield ast.Constant(f"spark.executorEnv.{self._text(first) or '*'}"), second

    def _entries(self, node: ast.expr | None) -> Iterator[_Pair]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "items":
            node = node.func.value
        match self._constants.get(node.id) if isinstance(node, ast.Name) else node:
            case ast.Dict(keys=keys, values=values):
                yield from zip(keys, values, strict=True)
            case ast.List(elts=pairs) | ast.Tuple(elts=pairs):
                for pair in pairs:
                    match pair:
                        case ast.Tuple([key, value]) | ast.List([key, value]):
                            yield key, value
                        case _:
                            yield None, None
            case _:
                yield None, None

    def _text(self, node: ast.expr | None) -> str | None:
        match self._constants.get(node.id) if isinstance(node, ast.Name) else node:
            case ast.Constant(bool(flag)):
                return str(flag).lower()
            case ast.Constant(str() | int() | float() as value):
                return str(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return str(-number)
        return None


def _root(node: ast.expr) -> str | None:
    """The name that a chain of calls starts from."""
    while isinstance(node, ast.Call | ast.Attribute):
        if isinstance(node, ast.Attribute) and node.attr == "SparkConf":
            return node.attr
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """The names that are given a value once, and are not seen to be changed."""
    values, changes = {}, Counter[str]()
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                values[name] = value
            case (
                ast.Name(name, ast.Store())
                | ast.arg(name)
                | ast.alias(name)
                | ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del())
                | ast.Attribute(ast.Name(name), "update" | "setdefault" | "pop" | "append" | "extend")
            ):
                changes[name] += 1
    return {name: value for name, value in values.items() if changes[name] == 1}

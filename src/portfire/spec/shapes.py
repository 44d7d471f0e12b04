"""Checks a document against a schema, names every fault at once, and gives its scalars their types."""

import json
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from portfire.errors import InvalidInput, did_you_mean, nearest
from portfire.spec.documents import MAX_DEPTH, Plain

T = TypeVar("T")

Shape = Any
"""A scalar's name ("string", "integer", "boolean", "int-or-string", "any"), a Kubernetes type's name,
`(a, b)` for a choice, `[item]` for a list, `{"*": value}` for a map, or `{field: shape}` for a record."""

_MAX_FAULTS = 20
_TWINS = {
    "PodSecurityContext": ("SecurityContext", "a container's securityContext"),
    "SecurityContext": ("PodSecurityContext", "the pod's securityContext"),
}
"""Working manifests confuse these, since an API server drops stray fields unless asked to be strict."""
_EXPECTED = {"integer": (int, "a whole number"), "boolean": (bool, "true or false")}


def kubernetes(type_name: str) -> msgspec.Meta:
    """Marks a model's field as holding one of Kubernetes' own types."""
    return msgspec.Meta(extra={"shape": type_name})


def to_model(document: Any, model: type[T], source: str) -> tuple[T, list[str]]:
    """The document as a model, with notes on fields that were passed on unchecked."""
    data, notes = conform(document, shape_of(cast(type, model)), source)
    try:
        return msgspec.convert(data, model), notes
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        problem = problem.replace("Object missing", "lacks the")
        raise InvalidInput(f"{source}: {path.rstrip('`') or 'the document'}: {problem}") from None


def conform(document: Any, shape: Shape, source: str) -> tuple[Any, list[str]]:
    walk = _Walk(source)
    data = walk.value(document, shape, path="", line=None, depth=0)
    if walk.faults:
        raise InvalidInput("\n".join(walk.faults))
    return data, walk.notes


@cache
def _kubernetes_types() -> dict[str, Shape]:
    types: dict[str, Shape] = json.loads(Path(__file__).with_name("pod_fields.json").read_bytes())
    return types


@cache
def shape_of(model: type) -> Shape:
    return _shape(inspect.type_info(model))


def _shape(info: inspect.Type) -> Shape:
    match info:
        case inspect.Metadata(extra={"shape": name}):
            return name
        case inspect.Metadata(type=inner) | inspect.UnionType(types=(inner, *_)):
            return _shape(inner)
        case inspect.StructType(fields=fields):
            return {field.encode_name: _shape(field.type) for field in fields}
        case inspect.ListType(item_type=item):
            return [_shape(item)]
        case inspect.DictType(value_type=value):
            return {"*": _shape(value)}
        case inspect.LiteralType(values=words):
            return words
        case inspect.IntType():
            return "integer"
        case inspect.BoolType():
            return "boolean"
        case inspect.AnyType():
            return "any"
    return "string"


def _shown(value: Any) -> str:
    return repr(str(value)) if isinstance(value, str) else "something else"


class _Walk:
    def __init__(self, source: str) -> None:
        self._source = source
        self.faults: list[str] = []
        self.notes: list[str] = []

    def _at(self, path: str, line: int | None, problem: str) -> str:
        return f"{self._source}{f':{line}' if line else ''}: {path or 'the document'} {problem}"

    def _fault(self, path: str, line: int | None, problem: str) -> None:
        self.faults.append(self._at(path, line, problem))
        if len(self.faults) >= _MAX_FAULTS:
            raise InvalidInput("\n".join([*self.faults, "and perhaps more"]))

    def value(self, value: Any, shape: Shape, path: str, line: int | None, depth: int) -> Any:
        if depth > MAX_DEPTH:  # aliases can nest deeper than the text does
            return self._fault(path, line, f"is nested deeper than the limit of {MAX_DEPTH} levels")
        foreign = shape if isinstance(shape, str) and shape[0].isupper() else ""
        if foreign:
            shape = _kubernetes_types()[foreign]
        elif shape == "any" and isinstance(value, dict | list):
            shape = {"*": "any"} if isinstance(value, dict) else ["any"]
        if isinstance(shape, list):
            if not isinstance(value, list):
                return self._fault(path, line, "must be a list")
            return [
                self.value(item, shape[0], f"{path}[{i}]", line, depth + 1) for i, item in enumerate(value)
            ]
        if isinstance(shape, dict):
            if not isinstance(value, dict):
                return self._fault(path, line, "must be a mapping")
            return self._fields(value, shape, foreign, path, line, depth + 1)
        if isinstance(shape, tuple) and str(value) not in shape:
            return self._fault(path, line, f"must be {' or '.join(shape)}, not {_shown(value)}")
        return self._scalar(value, shape, path, line)

    def _fields(
        self, mapping: dict[str, Any], shape: Shape, foreign: str, path: str, line: int | None, depth: int
    ) -> dict[str, Any]:
        fields = {}
        lines = getattr(mapping, "lines", {})
        for key, value in mapping.items():
            at, key_line = f"{path}.{key}" if path else key, lines.get(key, line)
            inner = shape.get("*") or shape.get(key)
            if inner is None and foreign in _TWINS and key in _kubernetes_types()[_TWINS[foreign][0]]:
                self.notes.append(self._at(at, key_line, f"is left out: it belongs to {_TWINS[foreign][1]}"))
                continue
            if inner is None:
                # A newer Kubernetes may know the field, unless it is a slip away from one known here.
                if not foreign or nearest(key, shape, cutoff=0.8):
                    self._fault(at, key_line, f"is not a known field{did_you_mean(key, shape)}")
                    continue
                self.notes.append(self._at(at, key_line, "is not a field that Kubernetes is known to have"))
            if value is not None:  # the API server drops nulls too
                fields[key] = self.value(value, inner or "any", at, key_line, depth)
            elif shape == {"*": "string"}:
                self.notes.append(
                    self._at(at, key_line, 'is left out, as it has no value; write "" for empty')
                )
        return fields

    def _scalar(self, value: Any, shape: str, path: str, line: int | None) -> Any:
        typed = value.resolved() if isinstance(value, Plain) else value
        if shape == "any" or (shape == "int-or-string" and type(typed) is int):
            return typed
        if shape in _EXPECTED:
            kind, expected = _EXPECTED[shape]
            typed = Plain(typed).resolved() if isinstance(typed, str) else typed
            if type(typed) is not kind:
                return self._fault(path, line, f"must be {expected}, not {_shown(value)}")
            return typed
        if value is None or isinstance(value, dict | list):
            return self._fault(path, line, "must be text")
        return str(value) if isinstance(value, str) else json.dumps(value)

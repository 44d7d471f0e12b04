"""A workflow's parameters, which take their types from their defaults."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from portfire.errors import InvalidInput, did_you_mean
from portfire.spec.documents import MAX_DEPTH, Plain, load_document
from portfire.spec.masking import is_secret
from portfire.workflows.placeholders import Typed, Value, evaluated, literal, shown

_RESERVED = {"item": "a fan-out's item", "spark": "a function's session"}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,20})?")


def typed(written: Any, where: str, depth: int = 0) -> Value:
    """An unquoted word is a number or a boolean only if it would be printed back the same."""
    if depth > MAX_DEPTH:
        raise InvalidInput(f"{where} is nested deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(written, dict):
        return {key: typed(inner, where, depth + 1) for key, inner in written.items()}
    if isinstance(written, list):
        return [typed(inner, where, depth + 1) for inner in written]
    if isinstance(written, int | float):
        return Typed.of(written)
    if isinstance(written, Plain):
        if written in ("true", "false", "True", "False"):
            return Typed.of(written.lower() == "true", written)
        if _NUMBER.fullmatch(written):
            number = float(written) if "." in written else int(written)
            return Typed.of(number) if json.dumps(number) == written else str(written)
    return None if written is None else str(written)


def resolved(declared: Mapping[str, Any], given: Mapping[str, str], file: str) -> dict[str, Value]:
    """A default may use facts and the parameters before it. What is given is taken as it is."""
    for name in given:
        if name not in declared:
            hint = "; give the run's file with --file" if name == "file" else did_you_mean(name, declared)
            hint = hint or (f"; it has {', '.join(declared)}" if declared else "")
            raise InvalidInput(f"{file} has no parameter {name!r}{hint}")
    if missing := [name for name, default in declared.items() if default is None and name not in given]:
        raise InvalidInput(f"{file} needs {' '.join(f'-p {name}=VALUE' for name in missing)}")
    values: dict[str, Value] = {}
    for name, written in declared.items():
        where = f"{file}: params.{name}"
        if name in _RESERVED:
            raise InvalidInput(f"{where} needs another name, as that one is for {_RESERVED[name]}")
        if not (name.isascii() and name.isidentifier()):
            raise InvalidInput(f"{where} needs a name of letters, digits and `_`, with no digit first")
        default = evaluated(typed(written, where), values, where)
        values[name] = _given(given[name], default, f"-p {name}") if name in given else default
    return values


def secrets_in(value: Value, secret: bool = False) -> Iterator[str]:
    """The texts that stand under a secret's name, at any depth."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from secrets_in(inner, secret or is_secret(name))
    elif isinstance(value, list):
        for inner in value:
            yield from secrets_in(inner, secret)
    elif secret and value and _kind(value) is not bool:
        yield shown(value)


def listed(text: str, where: str) -> list[Value]:
    """`a,b`, or a list in YAML or JSON."""
    if not text.lstrip().startswith("["):
        return [typed(Plain(item.strip()), where) for item in text.split(",")] if text.strip() else []
    items = load_document(text, where)
    if not isinstance(items, list):
        raise InvalidInput(f"{where} must be a list, such as a,b or [a, b]")
    return [typed(item, where) for item in items]


def _given(text: str, default: Value, where: str) -> Value:
    if "\0" in text:
        raise InvalidInput(f"{where} holds a NUL character")
    if isinstance(default, list):
        items = listed(text, where)
        if len({_kind(item) for item in default}) != 1 or not isinstance(default[0], str):
            return _untouched(items)
        if not all(isinstance(item, str) for item in items):
            raise InvalidInput(f"{where} must be a list of single values, as its default is")
        return [_given(str(item), default[0], f"an item of {where}") for item in items]
    if isinstance(default, dict):
        if not isinstance(mapping := load_document(text, where), dict):
            raise InvalidInput(f"{where} must be a mapping such as {{key: value}}, as its default is")
        return _untouched(typed(mapping, where))
    if not isinstance(default, Typed):
        return literal(text)
    try:
        return Typed.of(_parsed(text, type(default.value)), text)
    except ValueError:
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[type(default.value)]
        raise InvalidInput(f"{where} must be {expected}, as its default is") from None


def _parsed(text: str, kind: type) -> int | float | bool:
    if kind is bool:
        return bool(("false", "true").index(text.lower()))
    number: int | float = kind(text)
    if not abs(number) < (2**63 if kind is int else math.inf):
        raise ValueError
    return number


def _kind(value: Value) -> type:
    return type(value.value if isinstance(value, Typed) else value)


def _untouched(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _untouched(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_untouched(inner) for inner in value]
    return value if value is None or isinstance(value, Typed) else literal(value)

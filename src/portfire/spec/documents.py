"""YAML, read without guessing types and written so that kubectl cannot guess wrong.

An unquoted scalar stays the text that was typed until a schema says what it is (see `shapes`), so that
`sparkVersion: 3.10` and `arguments: [007, on]` arrive unharmed.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from portfire.errors import InvalidInput

MAX_DEPTH = 64
MAX_VALUES = 500_000
"""For a whole file, counting an alias as all that it stands for."""

_NULL = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("y", "yes", "on", "true")), (False, ("n", "no", "off", "false")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F_]{1,30}|0o[0-7]{1,30}|0b[01]{1,64}|[0-9][0-9_]{0,30})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Plain(str):
    """An unquoted scalar."""

    def resolved(self) -> str | int | float | bool:
        """What kubectl takes it for."""
        if self in _BOOLEANS:
            return _BOOLEANS[self]
        if _INTEGER.fullmatch(self):
            digits = self.replace("_", "")
            if re.fullmatch(r"[-+]?0[0-7]+", digits):
                return int(digits, 8)
            return int(digits, 0 if re.search("[xob]", digits) else 10)
        return float(self) if _FLOAT.fullmatch(self) else str(self)


class Mapping(dict[str, Any]):
    """A mapping that knows the line of each key."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str, int] = {}


def load_documents(text: str, source: str) -> list[Any]:
    """The documents of a YAML or JSON file, without the empty ones."""
    try:
        reader = _Reader(yaml.parse(text, Loader=yaml.CSafeLoader), source)
        return [document for document in reader.documents() if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(
            f"{source}:{line}: is not valid YAML: {error.problem} {error.context or ''}"
        ) from None
    except yaml.YAMLError as error:
        raise InvalidInput(f"{source}: is not valid YAML: {str(error).splitlines()[0]}") from None


def load_document(text: str, source: str) -> Any:
    documents = load_documents(text, source)
    if len(documents) > 1:
        raise InvalidInput(f"{source}: holds {len(documents)} YAML documents, where one is expected")
    return documents[0] if documents else {}


class _Reader:
    def __init__(self, events: Iterator[Any], source: str) -> None:
        self._events = events
        self._source = source
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), depth=0)

    def _refuse(self, event: Any, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._source}:{event.start_mark.line + 1}: {problem}")

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._refuse(event, f"is nested deeper than the limit of {MAX_DEPTH} levels")
        before = self._values
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(event, f"the alias *{event.anchor} has no anchor before it")
            value, size = self._anchors[event.anchor]
            self._values += size
        else:
            self._values += 1
            if isinstance(event, yaml.ScalarEvent):
                plain = not event.style and not (event.tag or "").endswith(":str")
                value = event.value if not plain else None if event.value in _NULL else Plain(event.value)
            elif isinstance(event, yaml.SequenceStartEvent):
                value = [self._value(item, depth + 1) for item in self._children()]
            else:
                value = self._mapping(depth + 1)
            if event.anchor:
                self._anchors[event.anchor] = value, self._values - before
        if self._values > MAX_VALUES:
            raise self._refuse(event, f"holds more than the limit of {MAX_VALUES:,} values, aliases included")
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Mapping:
        mapping = Mapping()
        for event in self._children():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise self._refuse(event, "a key must be text; is a {{ placeholder }} left unfilled?")
            if key == "<<" and isinstance(key, Plain):
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise self._refuse(event, "`<<` can only merge mappings")
                    mapping.update(merged | mapping)
                continue
            if key in mapping.lines and mapping[key] != value:
                raise self._refuse(event, f"{key} is given twice, also on line {mapping.lines[key]}")
            mapping[str(key)] = value
            mapping.lines[key] = event.start_mark.line + 1
        return mapping


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None if isinstance(Plain(text).resolved(), str) else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


def dump(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)

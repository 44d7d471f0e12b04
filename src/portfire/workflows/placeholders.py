"""`${name}` in a workflow's text.

Text is filled twice: with parameters when the file is read, and with facts when a run starts. In between it
is a *template*, in which `${$}` stands for a `$` that would otherwise start a fact. So what was put in, such
as a file named `${run}.csv`, is never expanded again.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from portfire.errors import InvalidInput, did_you_mean

FACTS = ("run", "scratch", "time", "date", "file", "fileName", "fileSize")

_WRITTEN = re.compile(r"(?<!\$)(\$+)\{(?!spark\.)([A-Za-z_][\w-]*(?:\.[\w-]+)*)\}")
_IN_TEMPLATE = re.compile(rf"\$\{{(\$|{'|'.join(FACTS)})\}}")

Value = Any
"""A template, a `Typed`, None, or a list or mapping of values."""
Scope = Mapping[str, Value]


class Typed(str):
    """A number or a boolean, which keeps the text that it was written as."""

    value: int | float | bool

    @classmethod
    def of(cls, value: int | float | bool, text: str | None = None) -> "Typed":
        typed = cls(json.dumps(value) if text is None else text)
        typed.value = value
        return typed


def literal(text: str) -> str:
    """The template that stands for exactly this text."""
    return _IN_TEMPLATE.sub(r"${$}{\1}", text)


def facts_in(value: Value) -> set[str]:
    return {name for text in texts_in(value) if "${" in text for name in _IN_TEMPLATE.findall(text)} - {"$"}


def finished(template: str, facts: Mapping[str, str]) -> str:
    return _IN_TEMPLATE.sub(lambda match: "$" if match[1] == "$" else facts[match[1]], template)


def shown(template: str) -> str:
    """The text of a template, with its facts as they were written."""
    return finished(template, {name: f"${{{name}}}" for name in FACTS})


def expanded(text: str, scope: Scope, where: str) -> str:
    """The template of written text. `$$` before a name's brace is one `$`."""
    if "${" not in text and "\0" not in text:
        return str(text)
    if "\0" in text:
        raise InvalidInput(f"{where} holds a NUL character")
    parts = _WRITTEN.split(text)
    templates = [literal(parts[0])]
    for dollars, name, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        escaped, used = divmod(len(dollars), 2)
        value = _as_text(_look_up(name, scope, where), name, where) if used else f"{{{name}}}"
        templates += ["$" * escaped, value, literal(rest)]
    return _joined(templates)


def evaluated(value: Value, scope: Scope, where: str) -> Value:
    """Text that is one placeholder and no more gives that value, whatever its type."""
    if isinstance(value, dict):
        return {key: evaluated(inner, scope, f"{where}.{key}") for key, inner in value.items()}
    if isinstance(value, list):
        return [evaluated(inner, scope, where) for inner in value]
    if value is None or isinstance(value, Typed):
        return value
    whole = _WRITTEN.fullmatch(value)
    return _look_up(whole[2], scope, where) if whole and whole[1] == "$" else expanded(value, scope, where)


def plain(value: Value) -> Any:
    """As a function or a query is given it."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(inner) for inner in value]
    return value.value if isinstance(value, Typed) else value


def _joined(templates: list[str]) -> str:
    """Two pieces of text may spell a fact between them, which must stay text."""
    done: list[str] = []
    text = ""
    for template in templates:
        first, *rest = _IN_TEMPLATE.split(template)
        text += first
        for name, after in zip(rest[::2], rest[1::2], strict=True):
            if name == "$":
                text += f"${after}"
            else:
                done += [literal(text), f"${{{name}}}"]
                text = after
    return "".join([*done, literal(text)])


def _look_up(name: str, scope: Scope, where: str) -> Value:
    first, *fields = name.split(".")
    if first not in scope and first not in FACTS:
        hint = (
            "; only a step with forEach has one" if first == "item" else did_you_mean(first, [*scope, *FACTS])
        )
        hint = hint or f"; declare it under params, or write $${{{name}}} for that very text"
        raise InvalidInput(f"{where} uses ${{{name}}}, which is not a parameter{hint}")
    value = scope.get(first, f"${{{first}}}")
    for field in fields:
        if not isinstance(value, dict) or field not in value:
            hint = did_you_mean(field, value) if isinstance(value, dict) else ""
            raise InvalidInput(f"{where} uses ${{{name}}}, but there is no field {field}{hint}")
        value = value[field]
    return value


def _as_text(value: Value, name: str, where: str) -> str:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        kind = "has no value" if value is None else "is not text or a list of texts; name one of its fields"
        raise InvalidInput(f"{where} uses ${{{name}}}, which {kind}")
    return ",".join(items)


def texts_in(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)

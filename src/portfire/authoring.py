"""Workflows in Python. A `Workflow` only gathers the document that a YAML file would hold.

A driver imports the workflow's file again to call its functions, so this needs only Python 3.8.
"""

from __future__ import annotations

import datetime
import inspect
import json
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])

_OWN_WORDS = ("resources", "defaults")
"""Fields whose keys are Portfire's, and so may be spelt as Python would."""


class Workflow:
    """Fields are those of the YAML file, in `snake_case` or as they are there; `class` is `main_class`."""

    def __init__(self, name: str, **fields: Any) -> None:
        self.document: dict[str, Any] = {"name": name, "steps": {}, "triggers": {}}
        self.lines: dict[str, int] = {}
        self._names: dict[Callable[..., Any], str] = {}
        if "steps" in fields:
            raise TypeError("steps are added with script(), jar(), sql(), function() and @step")
        triggers = fields.pop("triggers", {})
        self.document.update(self._written(fields))
        for trigger, own in triggers.items():
            self.trigger(trigger, **own)

    def script(self, name: str, path: str | os.PathLike[str], **fields: Any) -> str:
        """Like the other ways to add a step, returns its name, for `after` and `inputs`."""
        return self._add(name, {"script": path, **fields})

    def jar(self, name: str, path: str | os.PathLike[str], **fields: Any) -> str:
        return self._add(name, {"jar": path, **fields})

    def sql(self, name: str, path: str | os.PathLike[str], **fields: Any) -> str:
        return self._add(name, {"sql": path, **fields})

    def function(self, name: str, function: str | Callable[..., Any], **fields: Any) -> str:
        """`function` is one at the top level of a file, or `"file.py:name"`."""
        if isinstance(function, str):
            return self._add(name, {"function": function, **fields})
        inner = inspect.unwrap(function)
        if not inspect.isfunction(inner) or not inner.__qualname__.isidentifier():
            raise TypeError(f"the step {name} needs a function that is defined with def at the top of a file")
        if "inputs" not in fields:
            fields["inputs"] = self._inputs_named_by(inner)
        self._add(
            name, {"function": f"{os.path.abspath(inner.__code__.co_filename)}:{inner.__name__}", **fields}
        )
        self._names[function] = name
        return name

    @overload
    def step(self, function: Function, /) -> Function: ...

    @overload
    def step(self, /, *, name: str | None = None, **fields: Any) -> Callable[[Function], Function]: ...

    def step(self, function: Any = None, /, *, name: str | None = None, **fields: Any) -> Any:
        """Makes a step of the function below it, which stays as it is."""

        def add(function: Function) -> Function:
            if not callable(function):
                raise TypeError("step decorates a function; give another name as step(name=...)")
            self.function(name or function.__name__, function, **fields)
            return function

        return add if function is None else add(function)

    def trigger(self, name: str, **fields: Any) -> None:
        if name in self.document["triggers"]:
            raise ValueError(f"there is already a trigger named {name}")
        self.document["triggers"][name] = self._written(fields)

    def _add(self, name: str, fields: dict[str, Any]) -> str:
        if name in self.lines:
            raise ValueError(f"there is already a step named {name}, on line {self.lines[name]}")
        self.document["steps"][name] = self._written(fields)
        frame = sys._getframe()
        while frame.f_back and frame.f_globals is globals():
            frame = frame.f_back
        self.lines[name] = frame.f_lineno
        return name

    def _inputs_named_by(self, function: Callable[..., Any]) -> list[str]:
        """The parameters right after `spark` that are named after earlier function steps."""
        inputs = []
        for parameter in list(inspect.signature(function).parameters.values())[1:]:
            step = self.document["steps"].get(parameter.name, {})
            if parameter.kind > parameter.POSITIONAL_OR_KEYWORD or "function" not in step:
                break
            inputs.append(parameter.name)
        return inputs

    def _written(self, fields: dict[str, Any]) -> Any:
        """A copy, so that a list or dict may be changed for the next step."""
        return json.loads(json.dumps(self._spelt(fields), default=_plain, allow_nan=False))

    def _spelt(self, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return [self._spelt(each) for each in fields] if isinstance(fields, (list, tuple)) else fields
        spelt = {}
        for key, value in fields.items():
            first, *rest = ("class" if key == "main_class" else key).split("_")
            if key in ("after", "inputs"):
                value = [
                    self._name_of(each) for each in (value if isinstance(value, (list, tuple)) else [value])
                ]
            spelt[first + "".join(map(str.title, rest))] = self._spelt(value) if key in _OWN_WORDS else value
        return spelt

    def _name_of(self, step: Any) -> Any:
        if callable(step) and step not in self._names:
            raise ValueError(f"{getattr(step, '__name__', step)} is not a step of this workflow")
        return self._names[step] if callable(step) else step


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value[:1_000_000])  # enough to be refused
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}s"
    raise TypeError(
        f"a {type(value).__name__} cannot be part of a workflow; use text, numbers, lists and dicts"
    )

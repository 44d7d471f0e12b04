"""Spreads fan-outs into steps, and resolves what each step waits for."""

import json
import re
from collections import ChainMap, Counter
from hashlib import sha256

from msgspec import Struct

from portfire.errors import InvalidInput, did_you_mean
from portfire.spec.masking import is_secret, mask_known, mask_text
from portfire.workflows import graph
from portfire.workflows.definition import Definition, Written
from portfire.workflows.parameters import listed, secrets_in, typed
from portfire.workflows.placeholders import Scope, Value, evaluated, expanded, facts_in

MAX_STEPS = 10_000
MAX_LINKS = 250_000
MAX_INPUTS = 500

_LONGEST_LABEL = 48
_SAME_ITEM = "${item}]"


class Instance(Struct):
    """A step, or one item of a fan-out."""

    name: str
    written: Written
    where: str
    scope: Scope
    after: list[str]
    inputs: list[str | list[str]]


def spread(definition: Definition, parameters: dict[str, Value]) -> list[Instance]:
    """Each after all that it depends on."""
    spreading = _Spreading(definition, parameters)
    for name in _in_order(definition):
        spreading.add(name, definition.document.steps[name], definition.where(name))
    if not spreading.instances:
        raise InvalidInput(f"{definition.file}: has no step to run, as each forEach has an empty list")
    return spreading.instances


def _in_order(definition: Definition) -> list[str]:
    steps = definition.document.steps
    needs: dict[str, list[str]] = {name: [] for name in steps}
    for name, step in steps.items():
        for field, references in (("after", step.after), ("inputs", step.inputs)):
            for other in (reference.partition("[")[0] for reference in references):
                names = f"{definition.where(name)}.{field} names {other!r:.100}"
                if other not in steps:
                    raise InvalidInput(f"{names}, which is not a step{did_you_mean(other[:100], steps)}")
                if field == "inputs" and steps[other].kind != "function":
                    raise InvalidInput(f"{names}, but only a function has a result; use after")
                needs[name].append(other)
    components = graph.components(needs)
    for component in components:
        if cycle := graph.cycle_in(component, needs):
            chain = cycle[1:] if len(cycle) < 22 else [*cycle[1:19], "...", cycle[-1]]
            waits = ", which waits for ".join(chain)
            raise InvalidInput(f"{definition.where(cycle[0])} is in a cycle: {cycle[0]} waits for {waits}")
    return [name for (name,) in components]


class _Spreading:
    def __init__(self, definition: Definition, parameters: dict[str, Value]) -> None:
        self._parameters = parameters
        self._secrets = set(secrets_in(parameters))
        self._links = 0
        self._fan_outs: dict[str, dict[str, str]] = {}
        """For each, its steps' names by their items' keys."""
        self._names: set[str] = set()
        self._behind_empty: dict[str, list[str]] = {}
        """What a fan-out over no items would have waited for, and so what its followers do wait for."""
        self.instances: list[Instance] = []

    def add(self, name: str, step: Written, where: str) -> None:
        if step.for_each is None:
            self._add(name, step, where, self._parameters)
            return
        items = _items(step.for_each, self._parameters, f"{where}.forEach")
        if len(self.instances) + len(items) > MAX_STEPS:
            raise InvalidInput(f"{where}.forEach takes the workflow past the limit of {MAX_STEPS:,} steps")
        names = [f"{name}[{label}]" for label in _labels(items, self._secrets, f"{where}.forEach")]
        for own, item in zip(names, items, strict=True):
            self._add(own, step, where, ChainMap({"item": item}, self._parameters))
        self._fan_outs[name] = dict(zip(map(_key, items), names, strict=True))
        if not items:
            whole = [
                each.partition("[")[0] if "${item" in each else each for each in step.after + step.inputs
            ]
            self._behind_empty[name] = self._waited_for(whole, self._parameters, where)

    def _add(self, name: str, step: Written, where: str, scope: Scope) -> None:
        if len(self.instances) == MAX_STEPS:
            raise InvalidInput(f"{where} takes the workflow past the limit of {MAX_STEPS:,} steps")
        inputs = [self._named(reference, scope, f"{where}.inputs") for reference in step.inputs]
        if sum(len(each) if isinstance(each, list) else 1 for each in inputs) > MAX_INPUTS:
            raise InvalidInput(f"{where}.inputs stand for more than the limit of {MAX_INPUTS} results")
        after = self._waited_for(step.after + step.inputs, scope, where)
        self.instances.append(Instance(name, step, where, scope, after, inputs))
        self._names.add(name)

    def _waited_for(self, references: list[str], scope: Scope, where: str) -> list[str]:
        names: list[str] = []
        for reference in dict.fromkeys(references):
            named = self._named(reference, scope, f"{where}.after")
            names += [named] if isinstance(named, str) else named or self._behind_empty[reference]
        self._links += len(names)
        if self._links > MAX_LINKS:
            raise InvalidInput(
                f"{where} takes the workflow past the limit of {MAX_LINKS:,} links between steps;"
                ' link two fan-outs item by item, as in after: ["parse[${item}]"], or put a step between them'
            )
        return list(dict.fromkeys(names))

    def _named(self, reference: str, scope: Scope, where: str) -> str | list[str]:
        step, bracket, rest = reference.partition("[")
        if not bracket:
            return list(self._fan_outs[step].values()) if step in self._fan_outs else step
        if step not in self._fan_outs:
            raise InvalidInput(f"{where} names {reference!r}, but {step} has no forEach")
        by_key = self._fan_outs[step]
        if rest == _SAME_ITEM and "item" in scope and (same := by_key.get(_key(scope["item"]))):
            return same
        if rest == _SAME_ITEM and not isinstance(scope.get("item", ""), str):
            raise InvalidInput(f"{where} names {reference!r}, but {step} is over another list")
        text = expanded(rest.removesuffix("]"), scope, where)
        if (name := by_key.get(_key(text), f"{step}[{text}]")) not in self._names:
            hint = did_you_mean(name[:120], by_key.values())
            raise InvalidInput(f"{where} names {mask_text(name)!r:.200}, which is not a step{hint}")
        return name


def _items(written: object, scope: Scope, where: str) -> list[Value]:
    items = evaluated(typed(written, where), scope, where)
    # A parameter with no default is text until something needs a list.
    if isinstance(items, str) and str(written).startswith("${") and not facts_in(items):
        items = listed(items, where)
    if not isinstance(items, list):
        raise InvalidInput(f"{where} must be a list, or a parameter that holds one")
    if any(item is None or item == "" for item in items):
        raise InvalidInput(f"{where} has an empty item")
    return items


def _key(item: Value) -> str:
    return json.dumps(item, sort_keys=True)


def _labels(items: list[Value], secrets: set[str], where: str) -> list[str]:
    """A label comes from its item, not its place, so that a retry with a mended list knows what is done."""
    labels = [
        re.sub(r"[^A-Za-z0-9_.=+-]+", "_", mask_text(mask_known(_title(item), secrets))) for item in items
    ]
    uses = Counter(label.lower() for label in labels)
    seen: set[str] = set()
    for number, (item, label) in enumerate(zip(items, labels, strict=True)):
        if (key := _key(item)) in seen:
            raise InvalidInput(f"{where} has the item {label[:100]} twice")
        seen.add(key)
        if uses[label.lower()] > 1 or not 0 < len(label) <= _LONGEST_LABEL or label != _title(item):
            labels[number] = f"{label[9 - _LONGEST_LABEL :]}~{sha256(key.encode()).hexdigest()[:8]}"
    return labels


def _title(item: Value) -> str:
    if isinstance(item, dict):
        item = [item.get("name"), *(value for key, value in item.items() if not is_secret(key))]
    if isinstance(item, list):
        return next((str(each) for each in item if isinstance(each, str)), "")
    return str(item)

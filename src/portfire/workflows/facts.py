"""Fills in what only a run knows."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from portfire.errors import InvalidInput
from portfire.spec.job import JobSpec
from portfire.workflows.blueprint import Blueprint, Facts, Size, Step
from portfire.workflows.placeholders import FACTS, facts_in, finished


def facts_needed(blueprint: Blueprint) -> dict[str, str]:
    """The facts that the blueprint uses, each with the first step that does."""
    return {fact: step.name for step, facts in reversed(list(uses(blueprint))) for fact in sorted(facts)}


def uses(blueprint: Blueprint) -> Iterator[tuple[Step, set[str]]]:
    of_base = [facts_in(_templates(base.spec, blueprint.file)) for base in blueprint.bases]
    for step in blueprint.steps:
        by_size = {"fileSize"} if any(size.up_to is not None for size in step.sizes) else set()
        yield step, facts_in([step.arguments, step.values, step.session]) | of_base[step.base] | by_size


def filled(blueprint: Blueprint, facts: Facts) -> Blueprint:
    known = by_name(facts)
    for fact, step in facts_needed(blueprint).items():
        if fact not in known:
            fileless = fact.startswith("file") and facts.file is None
            lack = "has no file; give one with --file" if fileless else "does not know it"
            raise InvalidInput(f"{blueprint.file}: {step} needs ${{{fact}}}, but the run {lack}")

    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [fill(inner) for inner in value]
        return finished(value, known) if isinstance(value, str) and "${" in value else value

    steps = [
        replace(
            step,
            arguments=fill(step.arguments),
            values={
                name: facts.file_size if value == "${fileSize}" else fill(value)
                for name, value in step.values.items()
            },
            session=fill(step.session),
            sizes=_fitting(step.sizes, facts.file_size or 0),
        )
        for step in blueprint.steps
    ]
    bases = [
        replace(
            base, spec=replace(base.spec, conf=base.spec.conf | fill(_templates(base.spec, blueprint.file)))
        )
        for base in blueprint.bases
    ]
    return replace(blueprint, steps=steps, bases=bases)


def _templates(spec: JobSpec, file: str) -> dict[str, str]:
    """Settings from elsewhere, such as spark-defaults.conf, are not the workflow's to fill."""
    return {key: text for key, text in spec.conf.items() if spec.origins.get(key, "").startswith(f"{file}:")}


def by_name(facts: Facts) -> dict[str, str]:
    file, size = facts.file or "", "" if facts.file_size is None else str(facts.file_size)
    values = (facts.run, facts.scratch, facts.time, facts.time[:10], file, file.rpartition("/")[2], size)
    return {name: value for name, value in zip(FACTS, values, strict=True) if value}


def _fitting(sizes: list[Size], file_size: int) -> list[Size]:
    return [Size(size.conf) for size in sizes if size.up_to is None or file_size <= size.up_to][:1]

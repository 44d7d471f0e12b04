"""Infers what a workflow writes within a place that it watches, from the paths that its steps are given."""

import posixpath
import re
from collections.abc import Callable, Iterator

from portfire.workflows.blueprint import Blueprint, Facts
from portfire.workflows.facts import by_name
from portfire.workflows.placeholders import facts_in, finished, texts_in
from portfire.workflows.triggering.names import folders_of
from portfire.workflows.triggers import Trigger

Resolve = Callable[[str], str]
"""Follows the links in an absolute path."""

_LEFT_BY_SPARK = ("spark-warehouse", "metastore_db", "derby.log")
_OF_ONE_RUN = {"file", "fileName", "run"}


def lasting(blueprint: Blueprint, trigger: Trigger, home: str, resolve: Resolve) -> list[str]:
    """What is the workflow's own in every run, relative to the trigger's place."""
    sources = (step.source for step in blueprint.steps if step.source.startswith("/"))
    certain = [home, blueprint.scratch or "", blueprint.file, *sources, *_LEFT_BY_SPARK]
    given = _texts(blueprint) if trigger.outputs is None else ()
    # Of `out/${date}/x`, the folder `out`.
    fixed = (text.partition("${")[0].rpartition("/")[0] if "${" in text else text for text in given)
    guessed = _within(set(fixed), blueprint, trigger, resolve)
    # What the pattern asks for by name is an input.
    pattern = f"{trigger.pattern or ''}/".lower()
    guessed = {path for path in guessed if not pattern.startswith(f"{path.lower()}/")}
    own = guessed | _within(set(certain), blueprint, trigger, resolve)
    return sorted(path for path in own if own.isdisjoint(folders_of(path)))


def of_run(blueprint: Blueprint, trigger: Trigger, facts: Facts, resolve: Resolve) -> set[str]:
    """What is named after one run or its file, such as `${file}.parquet`."""
    if trigger.outputs is not None:
        return set()
    known = by_name(facts)
    texts = {
        finished(text, known)
        for text in _texts(blueprint)
        if (used := facts_in(text)) & _OF_ONE_RUN and used <= known.keys() and text != "${fileName}"
    }
    paths = _within(texts, blueprint, trigger, resolve)
    inputs = _within({facts.file or ""}, blueprint, trigger, resolve)
    return paths - inputs - {folder for path in inputs for folder in folders_of(path)}


def _texts(blueprint: Blueprint) -> Iterator[str]:
    for step in blueprint.steps:
        for text in texts_in([step.arguments, step.values, step.session]):
            yield re.sub(r"^-{0,2}[\w.-]+=", "", text)
    for base in blueprint.bases:
        yield from (
            value for key, value in base.spec.conf.items() if key.lower().endswith(("dir", "location"))
        )


def _within(texts: set[str], blueprint: Blueprint, trigger: Trigger, resolve: Resolve) -> set[str]:
    def absolute(text: str) -> str:
        text = re.sub("^file:(//)?(?=/)", "", re.sub("^s3[an]:", "s3:", text))
        if "://" in text or trigger.in_bucket:
            return posixpath.normpath(text)
        return resolve(posixpath.join(blueprint.folder, text))

    root = absolute(trigger.files or "").rstrip("/") + "/"
    paths = (absolute(text) for text in texts if text and "\0" not in text)
    return {path.removeprefix(root) for path in paths if path.startswith(root)}

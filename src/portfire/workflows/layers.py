"""A step's fields as Spark settings, so that one merge and one set of checks serves them all."""

import posixpath
from collections.abc import Iterator

from msgspec import Struct

from portfire.errors import InvalidInput
from portfire.spec import policy, units
from portfire.spec.files import path_of, scheme
from portfire.workflows.cuts import IMAGE, SERVICE_ACCOUNT
from portfire.workflows.definition import Resources, Shared
from portfire.workflows.placeholders import Scope, evaluated, expanded, facts_in
from portfire.workflows.sizes import DYNAMIC, INSTANCES, LEAST, MOST

Layer = tuple[dict[str, str], str]
"""Settings, and where they were written."""

_FIELDS = {
    "target": policy.TARGET,
    "queue": policy.QUEUE,
    "priority": policy.PRIORITY,
    "retries": policy.RETRIES,
    "retry_interval": policy.RETRY_INTERVAL,
    "timeout": policy.TIMEOUT,
    "image": IMAGE,
    "service_account": SERVICE_ACCOUNT,
}
_LISTS = {
    "jars": "spark.jars",
    "packages": "spark.jars.packages",
    "py_files": "spark.submit.pyFiles",
    "files": "spark.files",
    "archives": "spark.archives",
}
_RESOURCES = {
    "driver_memory": "spark.driver.memory",
    "driver_cores": "spark.driver.cores",
    "executor_memory": "spark.executor.memory",
    "executor_cores": "spark.executor.cores",
    "executors": INSTANCES,
    "min_executors": LEAST,
    "max_executors": MOST,
}


class Tier(Struct):
    up_to: int | None
    layer: Layer


def layers_of(fields: Shared, scope: Scope, where: str) -> Iterator[Layer]:
    """Weakest first. The values are templates."""
    if foreign := [key for key in fields.conf if not key.startswith("spark.")]:
        raise InvalidInput(f"{where}.conf.{foreign[0]} does not start with `spark.`")
    if fields.conf:
        at = f"{where}.conf"
        yield {key: expanded(value, scope, f"{at}.{key}") for key, value in fields.conf.items()}, at
    for field, key in _FIELDS.items():
        if (text := getattr(fields, field)) is not None:
            at = f"{where}.{_camel(field)}"
            yield {key: fixed(text, scope, at)}, at


def lists_of(fields: Shared, scope: Scope, folder: str, where: str) -> Iterator[Layer]:
    """Dependencies, which add to those given elsewhere. Files are found beside the workflow's."""
    for field, key in _LISTS.items():
        at, entries = f"{where}.{_camel(field)}", []
        for text in getattr(fields, field):
            many = isinstance(value := evaluated(text, scope, at), list)
            entries += [str(each) for each in value] if many else [expanded(text, scope, at)]
        if field != "packages":
            entries = [beside(folder, entry) for entry in entries]
        if field != "packages" and (split := [entry for entry in entries if "," in entry]):
            raise InvalidInput(f"{at} names {split[0]}, which Spark would split at the comma")
        if entries:
            yield {key: ",".join(entries)}, at


def tiers_of(resources: list[Resources], scope: Scope, where: str) -> list[Tier]:
    tiers: list[Tier] = []
    for number, each in enumerate(resources):
        at = f"{where}.resources" + f"[{number}]" * (len(resources) > 1)
        texts = ((key, getattr(each, field)) for field, key in _RESOURCES.items())
        conf = {key: fixed(text, scope, at) for key, text in texts if text is not None}
        if conf.keys() & {LEAST, MOST}:
            conf[DYNAMIC] = "true"
        up_to = None if each.up_to is None else _bytes(fixed(each.up_to, scope, at), at)
        if (up_to is None) != (number == len(resources) - 1):
            raise InvalidInput(
                f"{at}: each size but the last needs upTo, and the last is for any larger file"
            )
        if tiers and up_to is not None and up_to <= (tiers[-1].up_to or 0):
            raise InvalidInput(f"{at}.upTo must be larger than the one before it")
        tiers.append(Tier(up_to, (conf, at)))
    return tiers


def combined(*sources: list[Tier]) -> Iterator[tuple[int | None, list[Layer]]]:
    """For each range of file sizes, the layer that each source has for it."""
    bounds = sorted({tier.up_to for tiers in sources for tier in tiers if tier.up_to is not None})
    for bound in (*bounds, None):
        yield bound, [_fitting(tiers, bound) for tiers in sources]


def _fitting(tiers: list[Tier], size: int | None) -> Layer:
    fits = (tier for tier in tiers if tier.up_to is None or (size is not None and size <= tier.up_to))
    return next((tier.layer for tier in fits), ({}, ""))


def fixed(text: str, scope: Scope, where: str) -> str:
    """The template of a field that must be known before any run starts."""
    template = expanded(text, scope, where)
    if facts := facts_in(template):
        raise InvalidInput(f"{where} must be the same for every run, so it cannot use ${{{min(facts)}}}")
    return template


def beside(folder: str, name: str) -> str:
    if scheme(name) != "file" or name.startswith(("${file}", "${scratch}")):
        return name
    return posixpath.normpath(posixpath.join(folder, path_of(name)))


def _bytes(text: str, where: str) -> int:
    try:
        size = units.quantity(text.removesuffix("B").replace(" ", ""))
    except ValueError:
        size = None
    if size is None or text.endswith(("m", "u", "n")):  # Kubernetes' fractions
        raise InvalidInput(f"{where}.upTo is {text!r}, but must be a size such as 500k, 100Mi or 2G")
    return int(size)


def _camel(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(word.title() for word in rest)

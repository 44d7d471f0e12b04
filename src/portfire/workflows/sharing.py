"""Whether a step's code lets it share an application, and what that application must then be like."""

import ast
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from portfire.driver.settings import is_harmless_master, scope
from portfire.errors import InvalidInput, did_you_mean
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_value
from portfire.workflows.builders import CATALOG, MASTER, REMOTE, Asked
from portfire.workflows.cuts import BUILDER
from portfire.workflows.inspection import AT_IMPORT, Module, Part
from portfire.workflows.sizes import in_one_process, is_size

_NOT_AT_LAUNCH = tuple(
    f"spark.{word}"
    for word in (
        *("api.", "app.", "archives", "authenticate", "connect.", "files", "jars", "kerberos."),
        *("driver.default", "driver.extra", "driver.resource", "driver.supervise", "driver.userClassPath"),
        *("kubernetes.", "local.", "portfire.", "pyspark.", "ssl.", "submit.", "yarn."),
    )
)
"""These may mean one thing on spark-submit's command line, and another in a script."""


class Needs(Struct):
    alone: str | None = None
    size: dict[str, str] = {}
    application: dict[str, str] = {}
    origins: dict[str, str] = {}


def reached(modules: Mapping[str, Module], entry: str | None) -> list[tuple[str, Part]]:
    """The parts that a step may run, with their files. Its own module is first; a script runs all of it."""
    named: dict[str, list[tuple[str, Part]]] = {}
    for file, module in modules.items():
        for name, part in module.parts.items():
            named.setdefault(name, []).append((file, part))
    own_file, own = next(iter(modules.items()))
    found = [(own_file, part) for name, part in own.parts.items() if entry in (None, name)]
    found += named.pop(AT_IMPORT, [])
    seen = {id(part): (file, part) for file, part in found}
    for _, part in found:
        for name in sorted(part.names & named.keys()):
            found += (more := named.pop(name))
            seen |= {id(each): (file, each) for file, each in more}
    return list(seen.values())


def needs_of(parts: list[tuple[str, Part]], spec: JobSpec) -> Needs:
    """`spec` has the settings that the step is submitted with, over which its builder's win."""
    needs = Needs()
    reasons = [f"{file}:{line} {how}" for file, part in parts for line, how in part.shared]
    all_asked = [(file, asked) for file, part in parts for asked in part.asked]
    times = Counter(asked.key for _, asked in all_asked)
    one_start = sum(part.starts for _, part in parts) == 1
    for file, asked in all_asked:
        settled = asked.certain and one_start and times[asked.key] == 1
        if reason := _take(asked, settled, spec, needs, f"{file}:{asked.line}"):
            reasons.append(f"{file}:{asked.line} {reason}")
    if reasons:
        return Needs(reasons[0], needs.size, {}, {key: needs.origins[key] for key in needs.size})
    return needs


def _take(asked: Asked, settled: bool, spec: JobSpec, needs: Needs, place: str) -> str | None:
    """Adds the setting to `needs`, or says why no shared application can have it."""
    key, value = asked.key, asked.value
    if key is None:
        return "computes its settings"
    # Under spark-submit, the driver has its size before a script's first line runs.
    if scope(key) in ("session", "label") or (is_size(key) and ".driver." in key):
        return None
    if value is not None and value == spec.conf.get(key):
        return None
    if key == MASTER:
        if value is None:
            return "computes its master"
        return None if is_harmless_master(value, spec.master) else "names another master"
    if key in (REMOTE, CATALOG):
        return "asks for Hive support" if key == CATALOG else "connects to a Spark Connect server"
    if is_size(key) and in_one_process(spec):
        return None
    if value is None:
        return f"computes {key}"
    at_launch = key.startswith("spark.") and not key.startswith(_NOT_AT_LAUNCH) and "${" not in value
    if not settled or not (is_size(key) or at_launch) or mask_value(key, value) != value:
        return f"sets {key}, which holds for a whole application"
    (needs.size if is_size(key) else needs.application)[key] = value
    needs.origins[key] = BUILDER + place
    return None


def taken_by_name(
    function: ast.FunctionDef, inputs: Sequence[str], known: Collection[str], where: str
) -> set[str]:
    """The values that a function is given after `spark` and its inputs."""
    spec, call = function.args, f"{where}: {function.name}"
    positional = [*spec.posonlyargs, *spec.args]
    given = ["spark", *inputs]
    if len(positional) < len(given) and not spec.vararg:
        raise InvalidInput(f"{call} has too few parameters to be given {', '.join(given)}")
    for parameter, argument in zip(positional, given, strict=False):
        if parameter.arg != argument and parameter.arg in given:
            raise InvalidInput(
                f"{call} would be given {argument} as its {parameter.arg};"
                f" it gets {', '.join(given)}, in that order"
            )
    required = {each.arg for each in positional[: len(positional) - len(spec.defaults)]}
    required |= {
        each.arg for each, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if not default
    }
    by_name = [each.arg for each in (*positional[len(given) :], *spec.kwonlyargs)]
    supplied = {name for name in by_name if name in known} - {each.arg for each in spec.posonlyargs}
    for name in by_name:
        if name in required - supplied:
            hint = did_you_mean(name, known) or "; list a step under inputs, or declare it under params"
            raise InvalidInput(f"{call} takes {name}, which is neither an input nor a parameter{hint}")
    return supplied

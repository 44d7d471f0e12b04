"""Reads a workflow file into a `Blueprint`, and refuses whatever would fail later."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from portfire import api
from portfire.client.bases import Bases
from portfire.client.steps import Steps
from portfire.client.workflow_files import read_document
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec.installation import Submitter
from portfire.spec.settings import Settings
from portfire.targets import target_of
from portfire.workflows import layers, scratch, triggers
from portfire.workflows.blueprint import Blueprint, Facts, Step
from portfire.workflows.definition import Definition, defined
from portfire.workflows.facts import filled
from portfire.workflows.fusion import plan
from portfire.workflows.parameters import resolved, secrets_in
from portfire.workflows.placeholders import Scope, shown
from portfire.workflows.spreading import Instance, spread

MAX_STEP_BYTES = 100_000
"""Linux takes no longer word on a command line than 128 KiB."""

SAMPLE = Facts(run="run-sample", scratch="/scratch", time="2000-01-01T00:00:00Z", file="/sample", file_size=0)
"""Stands in for a run, where one is needed before there is any."""


def read_blueprint(
    path: Path,
    given: Mapping[str, str],
    options: Mapping[str, str],
    settings: Settings,
    by: Submitter,
    home: Home,
    offline: bool = False,
    fuse: bool = True,
) -> Blueprint:
    """`given` are parameters, as text. `options` are Spark settings, which win over the file's."""
    path = Path(os.path.abspath(by.folder / path))
    definition = defined(read_document(path, by), str(path))
    document = definition.document
    parameters = resolved(document.params, given, str(path))
    instances = spread(definition, parameters)
    checked = {
        name: triggers.checked(trigger, name, str(path.parent), str(path))
        for name, trigger in _with_parameters(definition, parameters).items()
    }
    drafts = Bases(settings, by, home)
    steps = _steps(instances, Steps(definition, options, drafts, by))
    bases, found_as = drafts.prepared(document.name, path, offline)
    items = [instance.scope.get("item") for instance in instances]
    blueprint = Blueprint(
        name=document.name,
        file=str(path),
        folder=str(by.folder),
        given=dict(given),
        options=dict(options),
        steps=[
            replace(step, source=found_as[step.base].get(Path(step.source), step.source)) for step in steps
        ],
        bases=bases,
        scratch=scratch.place(document.scratch, parameters, str(path)),
        fuse=fuse,
        triggers=checked,
        secrets=sorted(set(secrets_in([parameters, items]))),
        settings_file=str(settings.files[0]) if settings.files else None,
    )
    sample = filled(blueprint, SAMPLE)
    saved = {step.name for group in plan(sample, sample.steps, {}) for step in group.steps if step.checkpoint}
    blueprint.steps = [replace(step, checkpoint=step.name in saved) for step in blueprint.steps]
    scratch.require_reach(blueprint)
    _check_with_targets(blueprint, sample)
    return blueprint


def _with_parameters(definition: Definition, parameters: Scope) -> dict[str, triggers.Trigger]:
    def text(written: str | None, where: str) -> str | None:
        return written and shown(layers.fixed(written, parameters, f"{definition.file}: triggers.{where}"))

    return {
        name: replace(
            each, **{f: text(getattr(each, f), f"{name}.{f}") for f in ("cron", "files", "pattern")}
        )
        for name, each in definition.document.triggers.items()
    }


def _steps(instances: list[Instance], maker: Steps) -> list[Step]:
    steps, room = [], api.MAX_REQUEST_BYTES
    for instance in instances:
        steps.append(step := maker.make(instance))
        try:
            own, room = len(json.encode(replace(step, after=[]))), room - len(json.encode(step))
        except UnicodeEncodeError:
            raise InvalidInput(f"{instance.where} is given something that is not UTF-8 text") from None
        if own > MAX_STEP_BYTES:
            raise InvalidInput(
                f"{instance.where} has more than the limit of {MAX_STEP_BYTES // 1000} kB of arguments,"
                " parameters and settings; pass the name of a file that holds them"
            )
        if room < 0:
            limit = api.MAX_REQUEST_BYTES >> 20
            raise InvalidInput(
                f"{instance.where} takes the workflow's description past the limit of {limit} MiB"
            )
    return steps


def _check_with_targets(blueprint: Blueprint, sample: Blueprint) -> None:
    seen = set()
    for step in blueprint.steps:
        base = sample.bases[step.base]
        for size in [each.conf for each in step.sizes] or [{}]:
            if (key := (step.base, frozenset(size.items()))) not in seen:
                seen.add(key)
                target_of(base.target_kind).check(
                    base.spec.overlaid(size, f"{blueprint.file}: steps.{step.name}")
                )

"""Makes a `Step` of each written one, and sorts its settings into its session, its size and its base."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from portfire.client.bases import OF_EACH_STEP, Aim, Bases
from portfire.client.step_sources import Code, Sources, require_file
from portfire.driver.settings import scope
from portfire.errors import InvalidInput
from portfire.spec import policy
from portfire.spec.command_line import CommandLine, from_command_line
from portfire.spec.files import is_local, split_alias
from portfire.spec.installation import Submitter
from portfire.spec.job import JobSpec
from portfire.spec.masking import mask_value
from portfire.workflows import layers, sizes
from portfire.workflows.blueprint import Size, Step
from portfire.workflows.definition import Definition
from portfire.workflows.placeholders import expanded, facts_in, literal, plain, shown
from portfire.workflows.sharing import Needs, needs_of
from portfire.workflows.spreading import Instance

OPTIONS = "the command's options"

_NOT_FOR_STEPS = (policy.RESTART_ALWAYS, policy.SUSPEND)


class Steps:
    def __init__(
        self, definition: Definition, options: Mapping[str, str], bases: Bases, by: Submitter
    ) -> None:
        self._file = definition.file
        self._folder = Path(definition.file).parent
        self._defaults = definition.document.defaults
        self._options = options
        self._bases = bases
        self._sources = Sources(self._folder, by)
        self._machine = from_command_line(CommandLine(), "", [], by)
        self._existing: set[str] = set()

    def make(self, instance: Instance) -> Step:
        """Its `source` is still a path on this machine."""
        written, where, kind = instance.written, instance.where, instance.written.kind
        source, entry = self._source(instance)
        aim = self._bases.aim(self._submitted(instance))
        code = Code(alone="a jar's main class may stop its context or end the JVM")
        if kind != "jar":
            names, inputs = list(instance.scope), tuple(each.partition("[")[0] for each in written.inputs)
            code = self._sources.code(kind, Path(source), entry, inputs, names, f"{where}.{kind}")
        needs = needs_of(code.parts, aim.spec)
        marked = self._defaults.alone if written.alone is None else written.alone
        remote = "spark.remote" in aim.spec.conf and "it runs against a Spark Connect server"
        alone = (marked and "it is marked so") or code.alone or remote or needs.alone or None
        spec = aim.spec if alone else _under(aim.spec, needs.application, needs)
        rules = _rules(spec)
        own = {key: value for key, value in spec.conf.items() if self._is_own(spec.origins[key])}
        session = {key: self._template(spec, key) for key, value in own.items() if _of_session(key, value)}
        step_sizes = self._sizes(instance, spec, [key for key in own if sizes.is_size(key)], needs)
        rest = spec.without(*session, *filter(sizes.is_size, own), *OF_EACH_STEP)
        if kind == "jar":
            main_class = written.main_class and layers.fixed(
                written.main_class, instance.scope, f"{where}.class"
            )
            rest = replace(rest, application=source, main_class=main_class)
        return Step(
            name=instance.name,
            kind=kind,
            source=source,
            entry=entry,
            base=self._base(rest, aim.here, None if kind == "jar" else Path(source), where),
            arguments=[expanded(word, instance.scope, f"{where}.args") for word in written.args],
            values={name: plain(instance.scope.get(name, f"${{{name}}}")) for name in sorted(code.takes)},
            after=instance.after,
            inputs=instance.inputs,
            checkpoint=written.checkpoint,
            session=session,
            sizes=step_sizes,
            retries=rules.retries,
            retry_interval=rules.retry_interval,
            timeout=rules.timeout,
            alone=alone,
        )

    def _source(self, instance: Instance) -> tuple[str, str | None]:
        kind = instance.written.kind
        where = f"{instance.where}.{kind}"
        name, entry = shown(layers.fixed(getattr(instance.written, kind), instance.scope, where)), None
        if kind == "function":
            name, _, entry = name.rpartition(":")
            if not name or not entry.isidentifier():
                raise InvalidInput(f"{where} must be a file and a function in it, such as steps.py:clean")
        if not is_local(name) and kind != "jar":
            raise InvalidInput(f"{where} must be a file on this machine, where it is inspected and packed")
        if kind in ("script", "function") and not name.lower().endswith(".py"):
            raise InvalidInput(f"{where} must name a Python file, ending in .py")
        path = layers.beside(str(self._folder), name)
        if kind == "jar" and is_local(path):
            require_file(Path(path), where)
        return path, entry

    def _submitted(self, instance: Instance) -> JobSpec:
        """The settings that spark-submit would be given for this step alone, but for its `resources`."""
        spec = self._machine
        written = ((self._defaults, f"{self._file}: defaults"), (instance.written, instance.where))
        for fields, where in written:
            for values, origin in layers.layers_of(fields, instance.scope, where):
                spec = spec.overlaid(values, origin)
        spec = spec.overlaid(self._options, OPTIONS)
        for fields, where in written:
            for values, origin in layers.lists_of(fields, instance.scope, literal(str(self._folder)), where):
                ((key, entries),) = values.items()
                self._require(entries.split(",") if key != "spark.jars.packages" else [], origin)
                before = self._template(spec, key).split(",") if spec.conf.get(key) else []
                spec = spec.overlaid({key: ",".join(dict.fromkeys([*before, *entries.split(",")]))}, origin)
        return spec

    def _require(self, entries: list[str], where: str) -> None:
        for entry in set(entries) - self._existing:
            if is_local(entry) and not facts_in(entry) and "*" not in entry:
                require_file(Path(split_alias(shown(entry))[0]), where)
            self._existing.add(entry)

    def _sizes(self, instance: Instance, spec: JobSpec, stated: list[str], needs: Needs) -> list[Size]:
        """A step's `resources` win over the settings and the `resources` of `defaults`, field by field."""
        usual = layers.tiers_of(self._defaults.resources, instance.scope, f"{self._file}: defaults")
        own = layers.tiers_of(instance.written.resources, instance.scope, instance.where)
        of_step = [key for key in stated if spec.origins[key].startswith(f"{instance.where}.")]
        given = {key: value for key, value in self._options.items() if sizes.is_size(key)}
        found = []
        for up_to, ((weak, weak_origin), (strong, strong_origin)) in layers.combined(usual, own):
            # How many executors, and whether that varies, is one choice.
            chosen = {*of_step, *(sizes.COUNTS if sizes.COUNTS & strong.keys() else ())}
            weak = {key: value for key, value in weak.items() if key not in chosen}
            sized = spec.overlaid(weak, weak_origin).overlaid(strong, strong_origin).overlaid(given, OPTIONS)
            sized = _under(sized, needs.size, needs)
            conf = {key: sized.conf[key] for key in (*stated, *weak, *strong, *needs.size)}
            sizes.check(sized)
            found.append(Size(sizes.of_driver(conf) if sizes.in_one_process(spec) else conf, up_to))
        if all(size.conf == found[-1].conf for size in found):
            return found[-1:] if found[-1].conf else []
        return found

    def _base(self, spec: JobSpec, here: bool, source: Path | None, where: str) -> int:
        # A target's setting that the step has taken for its own is the base's again.
        return self._bases.number(Aim(self._bases.aim(_over(spec, self._machine)).spec, here), source, where)

    def _is_own(self, origin: str) -> bool:
        return origin == OPTIONS or origin.startswith(f"{self._file}:")

    def _template(self, spec: JobSpec, key: str) -> str:
        return spec.conf[key] if spec.origins[key].startswith(f"{self._file}:") else literal(spec.conf[key])


def _of_session(key: str, value: str) -> bool:
    return (scope(key) == "session" or key == "spark.app.name") and mask_value(key, value) == value


def _under(spec: JobSpec, values: dict[str, str], needs: Needs) -> JobSpec:
    for key, value in values.items():
        spec = spec.overlaid({key: value}, needs.origins[key])
    return spec


def _over(spec: JobSpec, machine: JobSpec) -> JobSpec:
    return replace(spec, conf=machine.conf | spec.conf, origins=machine.origins | spec.origins)


def _rules(spec: JobSpec) -> policy.Policy:
    for key in _NOT_FOR_STEPS:
        if spec.settings.flag(key):
            raise spec.settings.invalid(key, "is for a single job, and not for a workflow's steps")
    return policy.policy(spec.settings)

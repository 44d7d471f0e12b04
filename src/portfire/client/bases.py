"""The applications that a workflow's steps could run in, each prepared once."""

from pathlib import Path

from msgspec import Struct

from portfire.client.bundling import carrying
from portfire.client.preparing import aimed, prepare
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec import policy
from portfire.spec.installation import Submitter
from portfire.spec.job import DEFAULT, JobSpec
from portfire.spec.settings import Settings
from portfire.targets.local.caller import runs_here
from portfire.workflows.blueprint import Base
from portfire.workflows.cuts import IMAGE, SERVICE_ACCOUNT

MAX_BASES = 200
OF_EACH_STEP = (policy.RETRIES, policy.RETRY_INTERVAL, policy.TIMEOUT)


class Aim(Struct):
    spec: JobSpec
    """With its target's name and settings."""
    here: bool


class Bases:
    def __init__(self, settings: Settings, by: Submitter, home: Home) -> None:
        self._settings = settings
        self._by = by
        self._home = home
        self._numbers: dict[tuple[object, ...], int] = {}
        self._drafts: list[tuple[Aim, dict[Path, None]]] = []

    def aim(self, spec: JobSpec) -> Aim:
        """What a step leaves to its target is filled in, so that saying the same makes no difference."""
        name, target, spec = aimed(spec, self._settings)
        if target.kind == "local":
            usual = {} if "spark.remote" in spec.conf else {"spark.master": "local[*]"}
        else:
            stated = {IMAGE: target.image, SERVICE_ACCOUNT: target.service_account}
            usual = {key: value for key, value in stated.items() if value}
        spec = spec.underlaid(usual | {policy.TARGET: name}, DEFAULT)
        return Aim(spec, target.kind == "local" and runs_here(spec))

    def number(self, aim: Aim, source: Path | None, where: str) -> int:
        key = (aim.spec.application, aim.spec.main_class, frozenset(aim.spec.conf.items()))
        if key not in self._numbers:
            if len(self._drafts) == MAX_BASES:
                raise InvalidInput(
                    f"{where} takes the workflow past the limit of {MAX_BASES} different applications;"
                    " give what differs between steps as arguments or SQL settings"
                )
            self._numbers[key] = len(self._drafts)
            self._drafts.append((aim, {}))
        if source:
            self._drafts[self._numbers[key]][1][source] = None
        return self._numbers[key]

    def prepared(self, name: str, file: Path, offline: bool) -> tuple[list[Base], list[dict[Path, str]]]:
        """The bases, and for each the names under which its runner finds the steps' files."""
        bases, found_as = [], []
        for aim, sources in self._drafts:
            spec, names = aim.spec, dict[Path, str]()
            if not spec.application:
                spec, names = carrying(spec, sources, file.parent, aim.here, self._home)
                spec = spec.underlaid({"spark.app.name": name}, DEFAULT)
            done = prepare(spec, self._settings, self._by, offline)
            spec = done.spec.without(*OF_EACH_STEP)
            for origin in (spec.origins.get(key, "") for key in (IMAGE, SERVICE_ACCOUNT)):
                if aim.here and origin.startswith(f"{file}:"):
                    spec = spec.noting(f"{origin} has no effect on this machine")
            bases.append(Base(done.target, done.settings.kind, spec, aim.here))
            found_as.append(names)
        return bases, found_as

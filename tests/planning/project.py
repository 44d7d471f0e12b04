"""A folder with a workflow in it, read in the test's own process."""

import os
from pathlib import Path
from textwrap import dedent

import pytest

from portfire.client.blueprints import read_blueprint
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec.installation import Submitter
from portfire.spec.settings import Settings, TargetSettings
from portfire.workflows.blueprint import Facts
from portfire.workflows.facts import filled
from portfire.workflows.fusion import plan

FACTS = Facts(run="run-1", scratch="/tmp/s", time="2027-03-04T05:06:07Z", file="/in/a.csv", file_size=10)
FUNCTIONS = """
def make(spark): ...
def take(spark, frame): ...
def both(spark, left, right): ...
"""


class Project:
    def __init__(self, root):
        self.folder = root / "flows"
        self.home = Home(root / "home")
        self.environment = dict(os.environ)
        self.targets = {"prod": TargetSettings("kubernetes", image="spark:4.0.0")}
        self.write("a.py", "")
        self.write("f.py", FUNCTIONS)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(text).lstrip("\n").encode() if isinstance(text, str) else text)
        return path

    def read(self, text, given=None, options=None, name="flow.yaml", fuse=True):
        """As from the folder above. A YAML workflow is given its name."""
        named = isinstance(text, str) and name.endswith(".yaml")
        self.write(name, dedent(text) + "\nname: flow\n" if named else text)
        by, path = Submitter(self.folder.parent, self.environment), Path("flows", name)
        return read_blueprint(
            path, given or {}, options or {}, Settings(self.targets), by, self.home, offline=True, fuse=fuse
        )

    def steps(self, text, given=None, facts=FACTS, **options):
        return {step.name: step for step in filled(self.read(text, given, **options), facts).steps}

    def groups(self, text, seconds=None, facts=FACTS, **options):
        blueprint = filled(self.read(text, **options), facts)
        return plan(blueprint, blueprint.steps, seconds or {})

    def refused(self, text, given=None, **options):
        with pytest.raises(InvalidInput) as refusal:
            self.read(text, given, **options)
        return str(refusal.value).replace(f"{self.folder}/", "")


def names(groups):
    return [" ".join(step.name for step in group.steps) for group in groups]

"""The Helm chart, rendered by the real Helm."""

import json
import subprocess
from functools import cache

import yaml

from tests.testbed.install import CACHE, SCRIPTS, cached
from tests.testbed.processes import run

CHART = SCRIPTS.parent / "chart"


@cache
def _program():
    def build(folder):
        run(SCRIPTS / "uv", "run", SCRIPTS / "conda_forge.py", CACHE / "helm-3", "kubernetes-helm=3")
        (folder / "helm").symlink_to(CACHE / "helm-3/bin/helm")

    return cached("helm-3-bin", build) / "helm"


def helm(*args, values=None, env=None):
    command = [_program(), *args, *(["--values=-"] if values else [])]
    return subprocess.run(command, input=json.dumps(values or {}), env=env, capture_output=True, text=True)


def render(release, namespace, **values):
    done = helm("template", release, CHART, f"--namespace={namespace}", values=values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)))

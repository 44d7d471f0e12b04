import os
import zipfile
from pathlib import Path

import pytest

from portfire.client.bundling import carrying
from portfire.errors import InvalidInput
from portfire.home import Home
from portfire.spec.files import path_of
from portfire.spec.job import JobSpec

FILES = {
    "flow/jobs/a.py": "import json, helper\ndef f():\n    from tools.deep import x",
    "flow/jobs/helper.py": "import helper, second",
    "flow/jobs/second.py": "this is not Python",
    "flow/jobs/tools/deep/x.py": "import third",
    "flow/jobs/third.py": "",
    "shared/b.sql": "import unused",
}
LEFT_OUT = ["flow/jobs/unused.py", "shared/unused.py", "flow/jobs/tools/.env", "flow/jobs/tools/.venv/x.py"]
SOURCES = [Path("jobs/a.py"), Path("../shared/b.sql")]


@pytest.fixture
def carry(tmp_path):
    for name in [*FILES, *LEFT_OUT]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(FILES.get(name, ""))

    def carry(here=False, conf=None, sources=SOURCES):
        spec = JobSpec(application="").overlaid(conf or {}, "--conf")
        return carrying(spec, sources, tmp_path / "flow", here, Home(tmp_path / "home"))

    return carry


def bundle_of(spec):
    return Path(path_of(spec.settings.listed("spark.submit.pyFiles")[0]))


def test_a_driver_on_this_machine_reads_the_files_where_they_are(carry, tmp_path):
    spec, names = carry(here=True, conf={"spark.scheduler.mode": "FIFO"})
    assert list(names.values()) == [f"{tmp_path}/flow/jobs/a.py", f"{tmp_path}/shared/b.sql"]
    assert spec.local_dependencies == [spec.application]
    assert spec.conf["spark.scheduler.mode"] == "FIFO"


def test_the_bundle_holds_the_steps_and_what_they_import(carry):
    spec, names = carry(conf={"spark.submit.pyFiles": "own.zip"})
    assert list(names.values()) == ["flow/jobs/a.py", "shared/b.sql"]
    assert spec.settings.listed("spark.submit.pyFiles")[1:] == ["own.zip"]
    with zipfile.ZipFile(bundle_of(spec)) as bundle:
        files = [name.partition("/") for name in bundle.namelist() if not name.endswith("/")]
    assert {name for top, _, name in files if top != "portfire"} == set(FILES)


def test_the_bundle_changes_only_with_its_content(carry, tmp_path):
    first = bundle_of(carry()[0])
    os.utime(tmp_path / "flow/jobs/third.py", (0, 0))
    assert bundle_of(carry()[0]) == first
    (tmp_path / "flow/jobs/third.py").write_text("mended = True")
    assert bundle_of(carry()[0]) != first
    assert first.exists()


def test_a_missing_step_is_named(carry):
    with pytest.raises(InvalidInput, match=r"gone\.py: No such file"):
        carry(sources=[Path("gone.py")])

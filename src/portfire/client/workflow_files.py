"""Reads a workflow file in either language into the same document."""

import json
import re
from pathlib import Path
from typing import Any

import portfire
from portfire.client.job_python import run_in_job_python
from portfire.errors import InvalidInput
from portfire.spec.documents import Mapping, load_document
from portfire.spec.files import read_bytes, read_text
from portfire.spec.installation import Submitter

_DESCRIBER = Path(portfire.__file__).parent / "driver/describe_workflow.py"


def read_document(path: Path, by: Submitter) -> Any:
    if path.suffix.lower() != ".py":
        return _yaml(read_text(path), str(path))
    if b"Workflow" not in read_bytes(path):  # a job's script, given by mistake, must not be run
        raise InvalidInput(f"{path}: makes no Workflow; a single script is run with `portfire submit`")
    done = run_in_job_python([str(_DESCRIBER), str(path)], by)
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InvalidInput(
            f"{path}: Python ended with code {done.returncode} while reading it. {said}"
        ) from None
    if "error" in answer:
        raise InvalidInput(answer["error"])
    steps = Mapping()
    steps.update(answer["document"]["steps"])
    steps.lines = answer["lines"]
    return answer["document"] | {"steps": steps}


def _yaml(text: str, file: str) -> Any:
    try:
        return load_document(text, file)
    except InvalidInput as error:
        at = re.match(r":([0-9]+): is not valid YAML", str(error).removeprefix(file))
        if at and "${" in "".join(text.splitlines()[int(at[1]) - 1 :][:1]):
            raise InvalidInput(
                f'{error}; inside [...] or {{...}}, a placeholder needs quotes: "${{name}}"'
            ) from None
        raise

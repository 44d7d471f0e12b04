"""Run as a script, with a Python workflow's file: prints its document as JSON, or what is wrong with it."""

from __future__ import annotations

import json
import os
import runpy
import sys
import traceback


def describe(path: str) -> str:
    from portfire.authoring import Workflow

    sys.argv, sys.path[0] = [path], os.path.dirname(os.path.realpath(path))
    try:
        names = runpy.run_path(path, run_name=os.path.splitext(os.path.basename(path))[0] + " workflow")
        found = list({id(each): each for each in names.values() if isinstance(each, Workflow)}.values())
        if len(found) != 1:
            problem = f"has {len(found)} Workflow objects among its top-level names, where one is expected"
            return json.dumps({"error": f"{path}: {problem}"})
        return json.dumps({"document": found[0].document, "lines": found[0].lines})
    except (Exception, SystemExit) as error:
        return json.dumps({"error": _explained(error, path)})


def _explained(error: BaseException, path: str) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {error.msg}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return f"{path}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


if __name__ == "__main__":
    # This file's neighbours must not stand in for the workflow's modules, nor its prints for the answer.
    sys.path[: not getattr(sys.flags, "safe_path", False)] = [os.devnull]
    runpy.run_path(os.path.join(os.path.dirname(__file__), "bootstrap.py"))
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        answers.write(describe(sys.argv[1]))
    os._exit(0)  # without waiting for any thread that the file started

"""What the tests of the local target share."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.user import eventually

INSTALLED_SPARK = Path(find_spec("pyspark").origin).parent

# Counts its runs, says that it has begun, and exits with 7 once the file `go` exists.
GATED = "echo run >>runs; echo before; until [ -e go ]; do sleep 0.02; done; echo after; exit 7"


def shell_spark(folder):
    """A SPARK_HOME whose spark-submit runs the application as a shell script, with no JVM."""
    program = folder / "bin" / "spark-submit"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do shift 2; done\nexec /bin/sh "$@"\n')
    program.chmod(0o755)
    return folder


def bare(user, *args, spark_home=INSTALLED_SPARK, env=None):
    """spark-submit itself, in a process group of its own as under a terminal."""
    defaults = {"SPARK_HOME": str(spark_home), "PYSPARK_PYTHON": sys.executable}
    return subprocess.Popen(
        [spark_home / "bin" / "spark-submit", *args],
        cwd=user.folder,
        env=user.env | defaults | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def start_record(folder):
    """What the supervisor recorded of the one run below `folder`, once it has."""
    return json.loads(eventually(lambda: next(folder.rglob("started"), None)).read_text())


def sessions(folder):
    """Those of the one run below `folder`: its supervisor's, and its engine's if it has one."""
    records = [start_record(folder), json.loads(next(folder.rglob("warmth")).read_text())]
    return {record["session"] for record in records if "session" in record}


def processes(session):
    """The live processes of a session, which holds Spark's Python workers as well as the job's group."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "stat="], text=True)
    pids = [int(pid) for pid, state in map(str.split, table.splitlines()) if not state.startswith("Z")]
    return [pid for pid in pids if _session(pid) == session]


def _session(pid):
    try:
        return os.getsid(pid)
    except OSError:
        return None

"""What spark-submit works out for each job, worked out in a JVM that is already running."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from typing import Any

from portfire.driver import scripts
from portfire.driver.jvm_state import scala_object
from portfire.driver.warm.ahead import SUBMIT_TIME
from portfire.driver.warm.jvm import Jvm
from portfire.driver.warm.messages import Job


class Submission:
    def __init__(self, jvm: Jvm, job: Job) -> None:
        self.job = job
        self._jvm = jvm
        self._runner = scala_object(jvm.view, "org.apache.spark.deploy.PythonRunner")
        uri = jvm.utils.resolveURI(job["script"]).toString()
        self.script: str = self._runner.formatPath(uri, False)
        self.name: str = job["settings"].get("spark.app.name", uri.rpartition("/")[2])
        self._py_uris: list[Any] = [jvm.utils.resolveURI(name) for name in job["py_files"]]
        self._py_files: list[str] = [uri.getPath() for uri in self._py_uris]
        self._copies: str | None = None

    def obstacle(self) -> str | None:
        """Why the job would not be given here what spark-submit would give it."""
        if module := scripts.shadowed([scripts.folder_of(self.script), *self._py_files]):
            return f"it has a module of its own named {module}"
        words = [self.script, *self._py_files, *self.job["arguments"], *self.job["settings"].values()]
        if not all(word.isascii() for word in words):
            encodings = [self._jvm.system.getProperty(key) for key in ("sun.jnu.encoding", "file.encoding")]
            if {name.upper() for name in (*encodings, sys.getfilesystemencoding())} != {"UTF-8"}:
                return "its command is not ASCII, and its locale is not UTF-8"
        return None

    def set_properties(self) -> None:
        properties = {
            **self.job["settings"],
            "spark.app.name": self.name,
            "spark.submit.pyFiles": ",".join(self._py_files),
        }
        if self._jvm.system.getProperty(SUBMIT_TIME):
            properties[SUBMIT_TIME] = str(int(time.time() * 1000))
        if self._py_uris:
            files = (self._jvm.system.getProperty("spark.files") or "").split(",")
            files += [f"file://{uri.getRawPath()}" for uri in self._py_uris]
            properties["spark.files"] = ",".join(filter(None, files))
        for key, value in properties.items():
            self._jvm.system.setProperty(key, value)

    def python_path(self) -> list[str]:
        """What --py-files put first on the path. Spark gathers copies of the `.py` files in one folder."""
        places = []
        for path in self._py_files:
            if path.endswith(".py"):
                temporary = self._jvm.system.getProperty("java.io.tmpdir")
                self._copies = self._copies or tempfile.mkdtemp(prefix="localPyFiles-", dir=temporary)
                shutil.copyfile(path, os.path.join(self._copies, os.path.basename(path)))
            places.append(self._copies if self._copies and path.endswith(".py") else path)
        return list(dict.fromkeys(places))

    def clear_up(self) -> None:
        if self._copies:
            shutil.rmtree(self._copies, ignore_errors=True)

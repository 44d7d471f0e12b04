"""The record of each try's start and end, in a place that outlives the driver.

Each is a file of its own that is written once, which suits object stores too.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from typing import Any

from portfire.driver.jvm_state import java_class, scala_object
from portfire.driver.protocol import Report


class Ledger:
    def __init__(self, place: str | None, jvm: Any) -> None:
        self._folder: _OnDisk | _OnHadoop | None = None
        if place:
            self._folder = _OnHadoop(place, jvm) if re.match(r"[\w+.-]+:/", place) else _OnDisk(place)
        self._earlier: dict[str, set[int]] = {}
        self._names = set(self._folder.names() if self._folder else ())
        for name in self._names:
            match = re.fullmatch(r"(\w+)-([0-9]+)\.start", name)
            if match:
                self._earlier.setdefault(match[1], set()).add(int(match[2]))

    def earlier(self, step: str, first_try: int) -> dict[int, Report | None]:
        """The tries that earlier runners started, in order, each with its end if it has one."""
        numbers = sorted(self._earlier.get(_key(step), ()))
        return {number: self._end(step, number) for number in numbers if number >= first_try}

    def record(self, report: Report) -> None:
        """Fails if another runner has recorded the same, so that no try runs twice."""
        if self._folder:
            side = "start" if report["event"] == "started" else "end"
            name = f"{_key(report['step'])}-{report['number']}.{side}"
            self._folder.create(name, json.dumps(report).encode())

    def _end(self, step: str, number: int) -> Report | None:
        name = f"{_key(step)}-{number}.end"
        if not self._folder or name not in self._names:
            return None
        try:
            report: Report = json.loads(self._folder.read(name))
        except ValueError:  # cut short, and so never reported
            return None
        return report


def _key(step: str) -> str:
    """A step's name may be long, hold any character, or differ from another only in case."""
    return hashlib.sha256(step.encode()).hexdigest()[:24]


class _OnDisk:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        os.makedirs(folder, exist_ok=True)
        _sync(os.path.dirname(os.path.abspath(folder)))

    def names(self) -> list[str]:
        return os.listdir(self._folder)

    def read(self, name: str) -> bytes:
        with open(os.path.join(self._folder, name), "rb") as file:
            return file.read()

    def create(self, name: str, content: bytes) -> None:
        with open(os.path.join(self._folder, name), "xb", buffering=0) as file:
            file.write(content)
            os.fsync(file.fileno())
        _sync(self._folder)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class _OnHadoop:
    def __init__(self, uri: str, jvm: Any) -> None:
        self._path = java_class(jvm, "org.apache.hadoop.fs.Path")
        self._streams = java_class(jvm, "org.apache.hadoop.io.IOUtils")
        self._folder = self._path(uri)
        settings = java_class(jvm, "org.apache.spark.SparkConf")()
        hadoop = scala_object(jvm, "org.apache.spark.deploy.SparkHadoopUtil").get().newConfiguration(settings)
        # Not the cached one, which a step may close, or want to make with settings of its own.
        file_systems = java_class(jvm, "org.apache.hadoop.fs.FileSystem")
        self._files = file_systems.newInstance(self._folder.toUri(), hadoop)
        self._files.setVerifyChecksum(False)
        self._files.mkdirs(self._folder)

    def names(self) -> list[str]:
        return [status.getPath().getName() for status in self._files.listStatus(self._folder)]

    def read(self, name: str) -> bytes:
        stream = self._files.open(self._path(self._folder, name))
        try:
            return bytes(self._streams.readFullyToByteArray(stream))
        finally:
            stream.close()

    def create(self, name: str, content: bytes) -> None:
        stream = self._files.create(self._path(self._folder, name), False)
        try:
            stream.write(bytearray(content))
        finally:
            stream.close()

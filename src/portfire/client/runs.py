"""Calls to the server about the runs of workflows."""

import os
from collections.abc import Iterator

from msgspec import json

from portfire import api
from portfire.client.client import Client, encode
from portfire.errors import NoSuchRun
from portfire.spec.installation import Submitter
from portfire.targets import target_of
from portfire.workflows.blueprint import Blueprint, Facts
from portfire.workflows.messages import (
    Changed,
    Clean,
    Cleaned,
    Printed,
    Resume,
    RunSearch,
    RunStatus,
    RunSummary,
    Start,
    Started,
    Watch,
)


def access_for(blueprint: Blueprint, by: Submitter) -> list[bytes]:
    return [target_of(base.target_kind).access(base.spec, by) for base in blueprint.bases]


class Runs:
    def __init__(self, client: Client) -> None:
        self._client = client

    def start(self, blueprint: Blueprint, facts: Facts, by: Submitter, key: str | None = None) -> Started:
        start = Start(blueprint, access_for(blueprint, by), facts)
        return self._client.call(
            "POST", "/v1/runs", Started, start, {api.KEY_HEADER: key or os.urandom(16).hex()}
        )

    def search(self, search: RunSearch) -> list[RunSummary]:
        return self._client.call("POST", "/v1/runs/search", list[RunSummary], search)

    def clean(self, wanted: Clean) -> list[Cleaned]:
        return self._client.call("POST", "/v1/runs/clean", list[Cleaned], wanted)

    def status(self, run_id: str) -> RunStatus:
        return self._client.call("GET", _path(run_id), RunStatus)

    def source(self, run_id: str) -> Blueprint:
        return self._client.call("GET", f"{_path(run_id)}/source", Blueprint)

    def kill(self, run_id: str) -> RunSummary:
        return self._client.call("POST", f"{_path(run_id)}/kill", RunSummary)

    def retry(self, run_id: str, resume: Resume) -> Started:
        return self._client.call("POST", f"{_path(run_id)}/retry", Started, resume)

    def watch(self, run_id: str, watch: Watch) -> Iterator[Printed | Changed]:
        """Keeps `watch` up to date, so that a new server carries on where the last one stopped."""
        path = f"{_path(run_id)}/watch"
        decoder: json.Decoder[Printed | Changed | api.End] = json.Decoder(Printed | Changed | api.End)
        for frame in self._client.frames(lambda: ("POST", path, encode(watch)), decoder):
            if isinstance(frame, Printed):
                watch.read[frame.attempt] = frame.read
            yield frame


def _path(run_id: str) -> str:
    if not (run_id.isascii() and run_id.replace("-", "").isalnum() and len(run_id) <= 64):
        raise NoSuchRun(run_id)
    return f"/v1/runs/{run_id.lower()}"

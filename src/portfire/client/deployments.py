"""Calls to the server about deployed workflows."""

from typing import Literal

from msgspec import json

from portfire.client.client import Client
from portfire.client.run_file import bucket_settings
from portfire.client.runs import access_for
from portfire.errors import InvalidInput
from portfire.spec.installation import Submitter
from portfire.targets import buckets
from portfire.workflows.blueprint import Blueprint
from portfire.workflows.triggering.messages import (
    Access,
    Backfill,
    Backfilled,
    Changed,
    Deploy,
    DeploymentStatus,
)


class Deployments:
    def __init__(self, client: Client) -> None:
        self._client = client

    def deploy(self, blueprint: Blueprint, by: Submitter, max_runs: int | None, replace: bool) -> Changed:
        if not blueprint.triggers:
            raise InvalidInput(f"{blueprint.file}: has no triggers; `portfire workflow run` runs it once")
        access = Access(access_for(blueprint, by), _bucket_access(blueprint, by))
        return self._client.call(
            "POST", "/v1/deployments", Changed, Deploy(blueprint, access, max_runs, replace)
        )

    def statuses(self) -> list[DeploymentStatus]:
        return self._client.call("GET", "/v1/deployments", list[DeploymentStatus])

    def change(self, name: str, change: Literal["pause", "resume", "remove"]) -> Changed:
        return self._client.call("POST", f"/v1/deployments/{change}", Changed, name)

    def backfill(self, wanted: Backfill) -> Backfilled:
        return self._client.call("POST", "/v1/deployments/backfill", Backfilled, wanted)


def _bucket_access(blueprint: Blueprint, by: Submitter) -> dict[str, bytes]:
    conf = bucket_settings(blueprint)
    return {
        name: json.encode(buckets.access(trigger.files, conf, by.environment))
        for name, trigger in blueprint.triggers.items()
        if trigger.files and trigger.in_bucket
    }

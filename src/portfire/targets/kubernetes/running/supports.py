"""The objects beside a driver pod, once they may exist: giving them to the pod, and deleting them.

Only an object that carries the attempt's label is ever changed, and then by its uid.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from portfire.kube.backoff import persist
from portfire.kube.client import Client
from portfire.kube.errors import KubeError
from portfire.kube.objects import Meta
from portfire.targets.base import Attempt
from portfire.targets.kubernetes.running.records import Support

log = logging.getLogger(__name__)


def is_claim(path: str) -> bool:
    return path.split("/")[-2] == "persistentvolumeclaims"


async def chores(calls: Iterable[Callable[[], Awaitable[object]]], patience: float) -> None:
    """Does them all at once. Their failure is no failure of the job's, so it is only logged."""

    async def do(call: Callable[[], Awaitable[object]]) -> None:
        try:
            await persist(call, patience)
        except KubeError as error:
            log.warning("housekeeping failed: %s", error)

    await asyncio.gather(*map(do, calls))


class Supports:
    def __init__(self, client: Client, attempt: Attempt, uids: dict[str, str]) -> None:
        """`uids` is the checkpoint's own, and is kept up to date."""
        self._client = client
        self._attempt = attempt
        self._uids = uids

    async def give_to(self, pod: Meta, patience: float) -> None:
        """Makes the cluster delete them with the pod, should Portfire never come back."""
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}

        async def give(path: str) -> None:
            if uid := await self._uid(path):
                await self._client.patch(path, {"metadata": {"uid": uid, "ownerReferences": [owner]}})

        ownerless = [path for path in self._uids if is_claim(path) or not self._attempt.spec.operated]
        await chores([partial(give, path) for path in ownerless], patience)

    async def delete(self, patience: float, keep_claims: bool = False) -> None:
        async def delete(path: str) -> None:
            if uid := await self._uid(path):
                await self._client.delete(path, uid)
            self._uids.pop(path, None)

        doomed = [path for path in self._uids if not (keep_claims and is_claim(path))]
        await chores([partial(delete, path) for path in doomed], patience)

    async def _uid(self, path: str) -> str | None:
        if not self._uids.get(path):
            found = await self._client.find(path, Support)
            if found and found.metadata.labels.attempt == self._attempt.id:
                self._uids[path] = found.metadata.uid
        return self._uids.get(path)

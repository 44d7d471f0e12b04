"""Kubernetes events. They are a courtesy, so they wait for real work and are dropped if too many pile up."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime

from portfire.kube.client import Client
from portfire.kube.errors import KubeError
from portfire.operator.resources import Kind, Resource
from portfire.spec.job import Json

MAX_WAITING = 50_000
_WRITERS = 4
_LONGEST_DEFERRAL = 120

log = logging.getLogger(__name__)


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._waiting: deque[tuple[float, Json, str, str, bool]] = deque(maxlen=MAX_WAITING)
        self._any = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    def record(self, kind: Kind, about: Resource, reason: str, message: str, warning: bool = False) -> None:
        meta = about.metadata
        involved = {"apiVersion": kind.api_version, "kind": kind.name, "name": meta.name, "uid": meta.uid}
        self._waiting.append(
            (time.time(), involved | {"namespace": meta.namespace}, reason, message, warning)
        )
        self._any.set()

    async def run(self, busy: Callable[[], bool]) -> None:
        await asyncio.gather(*(self._write_all(busy) for _ in range(_WRITERS)))

    async def _write_all(self, busy: Callable[[], bool]) -> None:
        while await self._any.wait():
            if not self._waiting:
                self._any.clear()
            elif busy() and time.time() - self._waiting[0][0] < _LONGEST_DEFERRAL:
                await asyncio.sleep(0.2)
            else:
                await self._write(*self._waiting.popleft())

    async def _write(self, at: float, involved: Json, reason: str, message: str, warning: bool) -> None:
        moment = timestamp(at)
        event = {
            "metadata": {"name": f"{involved['name'][:200]}.{time.time_ns():x}"},
            "involvedObject": involved,
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": "portfire"},
            "firstTimestamp": moment,
            "lastTimestamp": moment,
            "count": 1,
        }
        try:
            await self._client.request("POST", Kind("Event", "v1").path(involved["namespace"]), body=event)
        except KubeError as error:
            log.debug("the event %s of %s was dropped: %s", reason, involved["name"], error)
            await asyncio.sleep(1 if error.transient else 0)


def timestamp(seconds: float) -> str:
    """As Kubernetes writes times."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

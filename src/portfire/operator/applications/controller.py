from typing import Any

from portfire.engine.engine import Engine
from portfire.operator.cluster import Cluster
from portfire.operator.resources import Key
from portfire.operator.watched import Watched
from portfire.operator.workqueue import WorkQueue


class Applications:
    def __init__(self, cluster: Cluster, engine: Engine) -> None:
        self.queue = WorkQueue(self._reconcile, workers=32)
        self.caches: list[Watched[Any]] = [cluster.applications]

    def busy(self) -> bool:
        return len(self.queue) > 32

    async def _reconcile(self, key: Key) -> float | None:
        return None

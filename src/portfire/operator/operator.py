"""Runs the controllers."""

import asyncio
import logging
from contextlib import AsyncExitStack

from portfire.engine.engine import Engine
from portfire.kube.access import Access
from portfire.kube.client import Client
from portfire.operator.applications.controller import Applications
from portfire.operator.cluster import Cluster, Controller
from portfire.operator.events import Events
from portfire.operator.options import Options
from portfire.operator.resources import APPLICATION, Resource
from portfire.operator.scope import Scope
from portfire.operator.watched import Watched

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, engine: Engine, access: Access, options: Options) -> None:
        self._engine = engine
        self._access = access
        self._options = options

    async def run(self) -> None:
        """Until it is cancelled."""
        async with AsyncExitStack() as stack:
            client = Client(self._access)
            stack.push_async_callback(client.close)
            scope = Scope(client, self._options)
            stack.push_async_callback(scope.close)
            watched = Watched(client, scope, APPLICATION, Resource)
            cluster = Cluster(self._access, client, self._options, scope, watched, Events(client))
            applications = Applications(cluster, self._engine)
            controllers: list[Controller] = [applications]
            for cache in (cache for controller in controllers for cache in controller.caches):
                stack.push_async_callback(cache.close)
            log.info("operating on %s", self._access.server)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(cluster.events.run(applications.busy))
                for controller in controllers:
                    tasks.create_task(controller.queue.run())

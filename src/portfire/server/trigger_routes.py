"""The API for deployed workflows. What they need is imported with the first, since most servers have none."""

from typing import TYPE_CHECKING

from aiohttp import web

from portfire.engine.engine import Engine
from portfire.engine.runs.conductor import Conductor
from portfire.server.exchanges import body, reply
from portfire.server.queueing import Queueing
from portfire.store.schema import deployments

if TYPE_CHECKING:
    from portfire.engine.triggers.deployments import Deployments


class TriggerRoutes:
    def __init__(self, engine: Engine, conductor: Conductor, queueing: Queueing) -> None:
        self._engine = engine
        self._conductor = conductor
        self._queueing = queueing
        self._deployments: Deployments | None = None
        if engine.store.read(deployments.select().limit(1)):
            self._loaded()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/deployments", self._list),
            web.post("/v1/deployments", self._deploy),
            web.post("/v1/deployments/backfill", self._backfill),
            web.post("/v1/deployments/{change:pause|resume|remove}", self._change),
        ]

    def active_triggers(self) -> int:
        return self._deployments.active_triggers if self._deployments else 0

    async def close(self) -> None:
        if self._deployments:
            await self._deployments.close()

    def _loaded(self) -> "Deployments":
        from portfire.engine.triggers.deployments import Deployments

        self._deployments = self._deployments or Deployments(self._engine, self._conductor)
        return self._deployments

    async def _list(self, request: web.Request) -> web.Response:
        await self._conductor.catch_up()
        return reply(self._deployments.statuses() if self._deployments else [])

    async def _deploy(self, request: web.Request) -> web.Response:
        from portfire.workflows.triggering.messages import Deploy

        deploy = await body(request, Deploy)
        notes = self._queueing.meet(self._engine, deploy.blueprint.settings_file)
        changed = await self._loaded().deploy(deploy)
        changed.notes += notes
        return reply(changed)

    async def _backfill(self, request: web.Request) -> web.Response:
        from portfire.workflows.triggering.messages import Backfill

        return reply(await self._loaded().backfill(await body(request, Backfill)))

    async def _change(self, request: web.Request) -> web.Response:
        name, change = await body(request, str), request.match_info["change"]
        if change == "remove":
            return reply(await self._loaded().remove(name))
        return reply(await self._loaded().set_paused(name, change == "pause"))

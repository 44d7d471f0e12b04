"""The API for the runs of workflows."""

import asyncio
import time
from collections.abc import AsyncGenerator

from aiohttp import web

from portfire.engine.engine import Engine
from portfire.engine.runs.conductor import Conductor
from portfire.engine.runs.output import OutputReader
from portfire.engine.waiting import within
from portfire.server import run_views
from portfire.server.exchanges import body, key_of, reply, stream
from portfire.server.queueing import Queueing
from portfire.workflows.messages import (
    Changed,
    Clean,
    Printed,
    Resume,
    RunSearch,
    Start,
    Started,
    StepStatus,
    Watch,
)

_HEARTBEAT = 1.0
_OUTPUT_POLL = 0.1
_REST_FOR_100_STEPS = 0.01
"""A frame costs a look at every step, so a large run's come less often."""


def routes(engine: Engine, conductor: Conductor, queueing: Queueing) -> list[web.RouteDef]:
    own = _Routes(engine, conductor, queueing)
    return [
        web.post("/v1/runs", own.start),
        web.post("/v1/runs/search", own.search),
        web.post("/v1/runs/clean", own.clean),
        web.get("/v1/runs/{id}", own.status),
        web.get("/v1/runs/{id}/source", own.source),
        web.post("/v1/runs/{id}/watch", own.watch),
        web.post("/v1/runs/{id}/kill", own.kill),
        web.post("/v1/runs/{id}/retry", own.retry),
    ]


class _Routes:
    def __init__(self, engine: Engine, conductor: Conductor, queueing: Queueing) -> None:
        self._engine = engine
        self._conductor = conductor
        self._queueing = queueing

    async def start(self, request: web.Request) -> web.Response:
        start = await body(request, Start)
        notes = self._queueing.meet(self._engine, start.blueprint.settings_file)
        run = await self._conductor.start(key_of(request), start.blueprint, start.access, start.facts)
        return reply(Started(run_views.summary(run), notes))

    async def search(self, request: web.Request) -> web.Response:
        search = await body(request, RunSearch)
        await self._conductor.catch_up()
        runs = self._conductor.newest(search.limit, search.workflow, search.state)
        return reply([run_views.summary(run) for run in runs])

    async def clean(self, request: web.Request) -> web.Response:
        return reply(await self._conductor.clean(await body(request, Clean)))

    async def status(self, request: web.Request) -> web.Response:
        await self._conductor.catch_up()
        return reply(run_views.status(self._conductor.get(request.match_info["id"])))

    async def source(self, request: web.Request) -> web.Response:
        """Unmasked, since a retry reads the workflow again with the same parameters."""
        return reply(
            self._conductor.stored.blueprint(self._conductor.get(request.match_info["id"]).blueprint)
        )

    async def watch(self, request: web.Request) -> web.StreamResponse:
        return await stream(request, self._frames(request.match_info["id"], await body(request, Watch)))

    async def kill(self, request: web.Request) -> web.Response:
        return reply(run_views.summary(await self._conductor.kill(request.match_info["id"])))

    async def retry(self, request: web.Request) -> web.Response:
        resume = await body(request, Resume)
        notes = self._queueing.meet(self._engine, resume.blueprint.settings_file)
        run = await self._conductor.retry(
            request.match_info["id"], resume.after, resume.blueprint, resume.access, resume.again
        )
        return reply(Started(run_views.summary(run), notes))

    async def _frames(self, run_id: str, watch: Watch) -> AsyncGenerator[Printed | Changed]:
        run = self._conductor.get(run_id)
        reader = OutputReader(self._engine, run, watch) if watch.output else None
        sent: dict[str, StepStatus] = {}
        while True:
            changed, run = self._conductor.next_change(run_id), self._conductor.get(run_id)
            if reader:
                await reader.fetch(run)
                for printed in reader.read(run):
                    yield printed
            news = [step for step in run_views.steps(run) if sent.get(step.name) != step]
            sent |= {step.name: step for step in news}
            yield Changed(run_views.summary(run), news)
            if not (changed and watch.follow):
                return
            beat = time.monotonic() + _HEARTBEAT
            await asyncio.sleep(len(run.steps) // 100 * _REST_FOR_100_STEPS)
            while not await within(_OUTPUT_POLL, changed) and time.monotonic() < beat:
                for printed in reader.read(run) if reader else ():
                    yield printed

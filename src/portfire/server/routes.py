"""The API, which is served on the private socket alone."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler

from portfire import api
from portfire.engine import following
from portfire.engine.engine import Engine
from portfire.errors import InvalidInput, NoSuchJob, PortfireError
from portfire.server import listing, views
from portfire.server.exchanges import body, key_of, query, reply, stream
from portfire.server.queueing import Queueing
from portfire.server.tenure import Tenure
from portfire.spec.installation import own_user

if TYPE_CHECKING:
    from portfire.operator.remote.directory import Directory

_HISTORY_SHOWN = 100

log = logging.getLogger(__name__)


class _Reading(api.Cursor):
    follow: bool = False


def application(engine: Engine, tenure: Tenure, queueing: Queueing) -> web.Application:
    routes = _Routes(engine, tenure, queueing)
    app = web.Application(middlewares=[routes.serve], client_max_size=api.MAX_REQUEST_BYTES)
    app.add_routes(
        [
            web.post("/v1/jobs", routes.submit),
            web.post("/v1/search", routes.search),
            web.post("/v1/jobs/{id}/find", routes.find),
            web.get("/v1/jobs/{id}", routes.status),
            web.get("/v1/jobs/{id}/spec", routes.spec),
            web.get("/v1/jobs/{id}/changes", routes.changes),
            web.get("/v1/jobs/{id}/log", routes.log),
            web.post("/v1/jobs/{id}/kill", routes.kill),
            web.post("/v1/jobs/{id}/retry", routes.retry),
            web.get("/v1/jobs/{id}/why", routes.why),
            web.post("/v1/queues", routes.queues),
            web.get("/v1/server", routes.server),
            web.post("/v1/server/stop", routes.stop),
        ]
    )
    return app


class _Routes:
    def __init__(self, engine: Engine, tenure: Tenure, queueing: Queueing) -> None:
        self._queueing = queueing
        self._user = own_user()  # nobody else can reach the socket
        self._engine = engine
        self._store = engine.store
        self._tenure = tenure

    @cached_property
    def _directory(self) -> "Directory":
        from portfire.operator.remote.directory import Directory

        return Directory(self._engine)

    @web.middleware
    async def serve(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._tenure.gives_way_to(request.headers.get(api.VERSION_HEADER)):
            return reply(api.Problem("the server is making way for a newer one"), status=503)
        try:
            with self._tenure.in_use():
                return await handler(request)
        except web.HTTPException as error:
            return reply(api.Problem(error.text or error.reason), status=error.status)
        except PortfireError as error:
            status = 404 if isinstance(error, NoSuchJob) else 400 if isinstance(error, InvalidInput) else 500
            return reply(api.Problem(str(error)), status=status)
        except Exception as fault:
            log.exception("%s %s", request.method, request.path)
            problem = f"the server failed with {type(fault).__name__}; see {self._engine.home.server_log}"
            return reply(api.Problem(problem), status=500)

    async def submit(self, request: web.Request) -> web.Response:
        key, submission = key_of(request), await body(request, api.Submission)
        notes = self._queueing.meet(self._engine, submission.settings_file)
        job = await self._engine.submit(key, submission, self._user)
        return reply(api.Accepted(views.summary(job), notes))

    async def queues(self, request: web.Request) -> web.Response:
        queueing, wanted = self._queueing, await body(request, api.QueuesWanted)
        notes = [*queueing.meet(self._engine, wanted.settings_file), *queueing.rules.notes]
        await self._engine.catch_up(self._engine.active_jobs)
        use = self._engine.queues()
        return reply(api.QueuesReport(use.root, use.pools, queueing.source, queueing.problem, notes))

    async def why(self, request: web.Request) -> web.Response:
        self._queueing.refresh(self._engine)
        await self._engine.catch_up(self._engine.active_jobs)
        return reply(self._engine.why(request.match_info["id"]))

    async def search(self, request: web.Request) -> web.Response:
        search = await body(request, api.Search)
        others, notes = await self._directory.newest(search.sites) if search.sites else (iter(()), [])
        jobs = await listing.newest(self._engine, search, others)
        return reply(api.Found([views.summary(job) for job in jobs], notes))

    async def find(self, request: web.Request) -> web.Response:
        job_id = request.match_info["id"]
        await self._directory.follow(job_id, await body(request, list[api.Site]))
        await self._engine.catch_up([await self._engine.settled(job_id)])
        return reply(views.summary(self._store.job(job_id)))

    async def status(self, request: web.Request) -> web.Response:
        job = self._store.job(request.match_info["id"])
        if await self._engine.catch_up([job]):
            job = self._store.job(job.id)
        return reply(views.status(job, self._store.spec(job.id), self._store.history(job.id, _HISTORY_SHOWN)))

    async def spec(self, request: web.Request) -> web.Response:
        """Unmasked, since a retry's access may be drawn from the job's own settings."""
        return reply(self._store.spec(request.match_info["id"]))

    async def changes(self, request: web.Request) -> web.StreamResponse:
        return await stream(request, following.changes(self._engine, request.match_info["id"]))

    async def log(self, request: web.Request) -> web.StreamResponse:
        reading = query(request, _Reading)
        cursor = api.Cursor(reading.attempt, reading.stdout, reading.stderr)
        read = following.log_and_changes if reading.follow else following.log_so_far
        return await stream(request, read(self._engine, request.match_info["id"], cursor))

    async def kill(self, request: web.Request) -> web.Response:
        kill = await body(request, api.Kill)
        return reply(views.summary(await self._engine.kill(request.match_info["id"], kill.signal)))

    async def retry(self, request: web.Request) -> web.Response:
        retry = await body(request, api.Retry)
        job = await self._engine.retry(request.match_info["id"], retry.after_attempt, retry.access)
        return reply(views.summary(job))

    async def server(self, request: web.Request) -> web.Response:
        return reply(self._tenure.status())

    async def stop(self, request: web.Request) -> web.Response:
        self._tenure.end()
        return reply(self._tenure.status())

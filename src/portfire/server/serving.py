"""Starts and ends the server. Its caller holds the home's lock, until the process exits."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from portfire import __version__
from portfire.engine.engine import Engine
from portfire.engine.runs.conductor import Conductor
from portfire.errors import PortfireError
from portfire.home import Home
from portfire.kube.access import Access
from portfire.operator.options import Options
from portfire.server import routes, run_routes
from portfire.server.queueing import Queueing
from portfire.server.tenure import Tenure
from portfire.server.trigger_routes import TriggerRoutes
from portfire.spec.settings import TargetKind
from portfire.store.store import Store
from portfire.targets import target_of
from portfire.targets.base import Runner

if TYPE_CHECKING:
    from portfire.operator.operator import Operator

_OPEN_FILES = 10_240
"""Each running job holds a few, and macOS starts processes with room for 256."""

log = logging.getLogger(__name__)


def serve(
    home: Home,
    listener: socket.socket,
    *,
    idle_seconds: float | None = None,
    address: tuple[str, int] | None = None,
    settings: Path | None = None,
    operating: tuple[Access, Options] | None = None,
) -> None:
    os.umask(0o077)
    # Passes over thousands of waiting jobs find next to no garbage, but a cycle that has grown old must not
    # wait for millions of allocations.
    gc.set_threshold(50_000, 5, 1)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("portfire").setLevel(logging.INFO)
    try:
        home.pid.write_text(f"{os.getpid()}\n")
        home.served_settings.unlink(missing_ok=True)
        if settings:
            home.served_settings.symlink_to(settings)
        queueing = Queueing(home, settings, private=idle_seconds is not None)
        with (
            closing(Store(home.database)) as store,
            asyncio.Runner(loop_factory=_quick_loop if operating else None) as runner,
        ):
            runner.run(_serve(home, store, listener, queueing, idle_seconds, address, operating))
    except OSError as error:
        raise PortfireError(f"{error.filename or home.folder}: {error.strerror}") from None
    finally:
        if settings:
            home.served_settings.unlink(missing_ok=True)


def _quick_loop() -> asyncio.AbstractEventLoop:
    """It does TLS and timers in C. A private server has too little of either to repay the import."""
    import uvloop

    return uvloop.new_event_loop()


async def _serve(
    home: Home,
    store: Store,
    listener: socket.socket,
    queueing: Queueing,
    idle_seconds: float | None,
    address: tuple[str, int] | None,
    operating: tuple[Access, Options] | None,
) -> None:
    engine = Engine(home, store, _runner_for, queueing.rules.tree)
    queueing.refresh(engine)
    if not operating:
        engine.resume()
    conductor, tenure = Conductor(engine), Tenure(engine, idle_seconds)
    tenure.duties.append(lambda: bool(conductor.unfinished))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, tenure.end)
    async with AsyncExitStack() as stack:
        operator = None
        if operating:
            from portfire.operator.operator import Operator

            operator = Operator(engine, *operating)
            stack.push_async_callback(operator.close)
        # These end after the sites close. Clients repeat requests that are cut short, at the next server.
        tasks: list[asyncio.Task[None]] = []
        stack.push_async_callback(_end, tasks)
        if address:
            from portfire.server import probes

            runner = await _runner(probes.application(engine, operator), stack)
            try:
                await web.TCPSite(runner, *address).start()
            except OSError as error:
                raise PortfireError(f"cannot listen on {address[0]}:{address[1]}: {error.strerror}") from None
            log.info("probes and metrics are on http://%s:%d", *runner.addresses[0][:2])
        api = routes.application(engine, tenure, queueing)
        api.add_routes(run_routes.routes(engine, conductor, queueing))
        triggers = TriggerRoutes(engine, conductor, queueing)
        api.add_routes(triggers.routes())
        tenure.active_triggers = triggers.active_triggers
        stack.push_async_callback(triggers.close)
        if operator:
            api.middlewares.append(_jobs_need_the_lead(operator, engine))
        await web.SockSite(await _runner(api, stack), listener, backlog=1024).start()
        gc.freeze()  # the modules stay for good, so no collection need visit them
        log.info("Portfire %s serves %s", __version__, home.socket)
        work = [_once_leading(operator, engine), operator.run()] if operator else [engine.run()]
        work.append(conductor.run())
        tasks += map(asyncio.create_task, [*work, tenure.until_over(), _follow_edits(queueing, engine)])
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)


def _runner_for(kind: TargetKind) -> Runner:
    if kind == "kubernetes":
        from portfire.operator.remote.runner import DeferringRunner

        return DeferringRunner()
    return target_of(kind).runner()


async def _follow_edits(queueing: Queueing, engine: Engine) -> None:
    while True:
        await asyncio.sleep(1)
        queueing.refresh(engine)


async def _once_leading(operator: "Operator", engine: Engine) -> None:
    """A standby's store may hold jobs from when it led, which are the leader's now."""
    await operator.leading.wait()
    await engine.run()


def _jobs_need_the_lead(operator: "Operator", engine: Engine) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/v1/server"):
            await operator.require_lead()
            await engine.update_index()
        return await handler(request)

    return check


async def _end(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    for result in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(result, Exception):
            raise result


async def _runner(app: web.Application, stack: AsyncExitStack) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    return runner

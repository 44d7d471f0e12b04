"""Starts and ends the server. Its caller holds the home's lock, until the process exits."""

import asyncio
import logging
import os
import resource
import signal
import socket
from contextlib import AsyncExitStack, closing
from pathlib import Path

from aiohttp import web

from portfire import __version__
from portfire.engine.engine import Engine
from portfire.errors import PortfireError
from portfire.home import Home
from portfire.kube.access import Access
from portfire.operator.options import Options
from portfire.server import routes
from portfire.server.tenure import Tenure
from portfire.store.store import Store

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
        with closing(Store(home.database)) as store:
            asyncio.run(_serve(home, store, listener, idle_seconds, address, operating))
    except OSError as error:
        raise PortfireError(f"{error.filename or home.folder}: {error.strerror}") from None
    finally:
        if settings:
            home.served_settings.unlink(missing_ok=True)


async def _serve(
    home: Home,
    store: Store,
    listener: socket.socket,
    idle_seconds: float | None,
    address: tuple[str, int] | None,
    operating: tuple[Access, Options] | None,
) -> None:
    engine = Engine(home, store)
    tenure = Tenure(engine, idle_seconds)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, tenure.end)
    async with AsyncExitStack() as sites:
        if address:
            from portfire.server import probes

            runner = await _runner(probes.application(engine), sites)
            try:
                await web.TCPSite(runner, *address).start()
            except OSError as error:
                raise PortfireError(f"cannot listen on {address[0]}:{address[1]}: {error.strerror}") from None
            log.info("probes and metrics are on http://%s:%d", *runner.addresses[0][:2])
        await web.SockSite(
            await _runner(routes.application(engine, tenure), sites), listener, backlog=1024
        ).start()
        log.info("Portfire %s serves %s", __version__, home.socket)
        tasks = [asyncio.create_task(engine.run()), asyncio.create_task(tenure.until_over())]
        if operating:
            from portfire.operator.operator import Operator

            tasks.append(asyncio.create_task(Operator(engine, *operating).run()))
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    # Requests cut short here are repeated by their clients, at the next server.
    for task in tasks:
        task.cancel()
    for result in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(result, Exception):
            raise result


async def _runner(app: web.Application, sites: AsyncExitStack) -> web.AppRunner:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    sites.push_async_callback(runner.cleanup)
    return runner

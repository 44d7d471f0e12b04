"""All that TCP serves: probes and metrics, which say nothing of any one job."""

from collections import Counter
from collections.abc import Iterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from portfire.engine.engine import Engine
from portfire.scheduling.job import FINISHED, UNFINISHED


class _Jobs(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        now = GaugeMetricFamily("portfire_jobs", "Unfinished jobs.", labels=["state"])
        states = Counter(job.state for job in self._engine.active_jobs)
        for state in UNFINISHED:
            now.add_metric([state], states[state])
        yield now
        ended = CounterMetricFamily("portfire_jobs_finished", "Jobs ended since start-up.", labels=["state"])
        for state in FINISHED:
            ended.add_metric([state], self._engine.finished[state])
        yield ended


def application(engine: Engine) -> web.Application:
    registry = CollectorRegistry()
    registry.register(_Jobs(engine))
    ProcessCollector(registry=registry)

    # A server listens only once it has recovered its jobs, and exits if its store fails.
    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthy), web.get("/readyz", healthy), web.get("/metrics", metrics)])
    return app

"""Throttling, fairness and the gate on writes, against a small server on loopback."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from portfire.kube.access import Access
from portfire.kube.backoff import persist
from portfire.kube.client import Client
from portfire.kube.errors import Unreachable
from portfire.kube.traffic import MAX_REQUESTS, Traffic


@asynccontextmanager
async def clients(handler):
    """Two that share their traffic, and one that has its own."""
    async with RawTestServer(handler) as server:
        access = Access(f"http://127.0.0.1:{server.port}")
        made = Client(access), Client(access), Client(access, Traffic())
        yield made
        for client in made:
            await client.close()


def test_throttling_halves_the_limit_once_and_rests_for_as_long_as_asked():
    arrivals = []

    async def handler(request):
        arrivals.append(time.monotonic())
        throttling = len(arrivals) <= MAX_REQUESTS
        return web.Response(status=429, headers={"Retry-After": "1"}) if throttling else web.Response()

    async def main():
        async with clients(handler) as (client, _, _):

            def write(count):
                return asyncio.gather(*(persist(lambda: client.patch("/", {}), 10) for _ in range(count)))

            burst = write(2 * MAX_REQUESTS)
            await asyncio.sleep(0.7)
            assert client.traffic.limit == MAX_REQUESTS / 2
            await burst
            assert arrivals[MAX_REQUESTS] - arrivals[0] >= 1
            await write(400)
            assert client.traffic.limit == MAX_REQUESTS

    asyncio.run(main())


def test_namespaces_take_turns_and_those_who_give_up_lose_no_slot():
    async def main():
        traffic, order = Traffic(), []
        for _ in range(MAX_REQUESTS):
            await traffic.enter("/")

        async def write(namespace):
            await traffic.enter(f"/api/v1/namespaces/{namespace}/pods")
            order.append(namespace)
            traffic.leave()

        tasks = [asyncio.create_task(write(name)) for name in ["flood"] * 100 + ["quiet"] * 2]
        await asyncio.sleep(0)
        tasks[0].cancel()
        traffic.leave()
        tasks[100].cancel()  # it has just been given the slot
        await asyncio.wait(tasks)
        assert order[:3] == ["flood", "quiet", "flood"]
        assert (len(order), traffic.in_flight, traffic.waiting) == (100, MAX_REQUESTS - 1, 0)

    asyncio.run(main())


def test_a_closed_gate_stops_the_waiting_writes_of_every_client_and_no_read():
    async def main():
        arrivals, answering = [], asyncio.Event()

        async def handler(request):
            arrivals.append(request.path)
            if request.path == "/slow":
                await answering.wait()
            return web.Response()

        async with clients(handler) as (operator, runner, lease):
            burst = asyncio.gather(*(operator.patch("/slow", {}) for _ in range(MAX_REQUESTS)))
            late = asyncio.ensure_future(runner.request("DELETE", "/late"))
            while len(arrivals) < MAX_REQUESTS:
                await asyncio.sleep(0.01)
            operator.traffic.may_write = lambda: False
            await asyncio.wait_for(lease.patch("/renewal", {}), 5)
            answering.set()
            await burst
            with pytest.raises(Unreachable, match="does not hold its lease"):
                await late
            await runner.request("GET", "/read")
        assert arrivals[MAX_REQUESTS:] == ["/renewal", "/read"]

    asyncio.run(main())

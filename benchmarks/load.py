"""A load generator for any operator of SparkApplications, in the cluster of the current kubeconfig.

    python -m benchmarks.load --namespace load --count 1000 [--per-minute 1000] [--ceiling]

It creates the applications and leaves them, so give it a namespace of its own. Their pods select no node.
"""

import argparse
import asyncio
import os
import time
from contextlib import asynccontextmanager
from statistics import quantiles

import msgspec

from portfire.cli.operating import cluster_access
from portfire.kube.client import Client
from portfire.kube.informer import Informer
from portfire.kube.objects import Object
from portfire.kube.watching import Collection
from portfire.operator.applications.status import Status
from portfire.operator.resources import APPLICATION, POD, Kind

CONNECTIONS = 16
SPEC = {
    "type": "Scala",
    "sparkVersion": "4.0.1",
    "image": "spark:4.0.1",
    "mainClass": "org.apache.spark.examples.SparkPi",
    "mainApplicationFile": "local:///opt/spark/examples/jars/spark-examples.jar",
    "nodeSelector": {"portfire.io/load": "nowhere"},
    "driver": {"cores": 1, "memory": "512m", "serviceAccount": "default"},
    "executor": {"cores": 1, "memory": "512m", "instances": 10},
}


class Application(Object, frozen=True):
    status: Status = msgspec.field(default_factory=Status)


class Sightings:
    """When a watch first showed each object in each state."""

    def __init__(self, state_of):
        self.times = {}
        self._state_of = state_of

    def changed(self, item, deleted):
        self.times.setdefault(self._state_of(item), {}).setdefault(item.metadata.name, time.perf_counter())

    def vanished(self, item):
        pass

    def shaken(self):
        pass

    async def until(self, state, names, timeout=900):
        """When each of those was seen in that state."""
        waiting = list(names)
        async with asyncio.timeout(timeout):
            while waiting:
                if waiting[-1] in self.times.get(state, ()):
                    waiting.pop()
                else:
                    await asyncio.sleep(0.05)
        return [self.times[state][name] for name in names]


class Load:
    def __init__(self, client, namespace):
        self.client = client
        self.namespace = namespace

    @asynccontextmanager
    async def watching(self, kind, model, state_of, selectors=None):
        seen = Sightings(state_of)
        informer = Informer(Collection(self.client, kind.path(self.namespace), model, selectors or {}), seen)
        try:
            while not informer.lists:
                if informer.trouble:
                    raise informer.trouble
                await asyncio.sleep(0.01)
            yield seen
        finally:
            await informer.close()

    def applications(self):
        # SUBMITTED alone could be an application that waits for its pod.
        return self.watching(
            APPLICATION, Application, lambda app: app.status.driver_info.pod_name and app.status.state
        )

    async def create(self, kind, name, metadata=None, **fields):
        metadata = {"name": name, **(metadata or {})}
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
        await self.client.request("POST", kind.path(self.namespace), body=body)

    async def submit(self, name):
        await self.create(APPLICATION, name, spec=SPEC)

    async def submit_and_operate(self, name):
        """The least that any operator must cause: five small writes."""
        await self.submit(name)
        await self.create(Kind("ConfigMap", "v1"), name, data={"spark.properties": "spark.app.name=a"})
        await self.create(Kind("Service", "v1"), name, spec={"clusterIP": "None", "ports": [{"port": 7078}]})
        spec = {
            "containers": [{"name": "driver", "image": SPEC["image"]}],
            "nodeSelector": SPEC["nodeSelector"],
        }
        await self.create(POD, f"{name}-driver", spec=spec)
        status = {"applicationState": {"state": "SUBMITTED"}, "driverInfo": {"podName": f"{name}-driver"}}
        await self.client.patch(f"{APPLICATION.path(self.namespace, name)}/status", {"status": status})

    async def burst(self, names, submit):
        """The seconds until every application has its driver pod and says SUBMITTED."""
        async with self.applications() as seen:
            began = time.perf_counter()
            await in_parallel(submit, names)
            return max(await seen.until("SUBMITTED", names)) - began

    async def steady(self, names, per_minute):
        """For each application, the seconds from the request that creates it until its driver pod is seen."""
        async with self.watching(POD, Object, lambda pod: "exists") as seen:
            asked = await at_rate(self.submit, names, per_minute)
            found = await seen.until("exists", [f"{name}-driver" for name in names])
        return [end - start for start, end in zip(asked, found, strict=True)]


async def in_parallel(function, items):
    async def work(remaining):
        for item in remaining:
            await function(item)

    remaining = iter(items)
    await asyncio.gather(*(work(remaining) for _ in range(CONNECTIONS)))


async def at_rate(function, items, per_minute):
    """When each call began. A slow one does not hold back the next."""
    began, times = time.perf_counter(), []
    async with asyncio.TaskGroup() as calls:
        for number, item in enumerate(items):
            await asyncio.sleep(began + number * 60 / per_minute - time.perf_counter())
            times.append(time.perf_counter())
            calls.create_task(function(item))
    return times


def fresh_names(count):
    stem = os.urandom(3).hex()
    return [f"load-{stem}-{number}" for number in range(count)]


def percentile(samples, rank):
    return quantiles(samples, n=100, method="inclusive")[rank - 1]


async def main(arguments):
    client = Client(cluster_access(arguments.context)[0])
    load, names = Load(client, arguments.namespace), fresh_names(arguments.count)
    try:
        if arguments.per_minute:
            delays = await load.steady(names, arguments.per_minute)
            print(*(f"p{rank} {percentile(delays, rank) * 1000:,.0f} ms" for rank in (50, 99)), sep=", ")
        else:
            seconds = await load.burst(names, load.submit_and_operate if arguments.ceiling else load.submit)
            print(f"{len(names) / seconds * 60:,.0f} jobs a minute")
    finally:
        await client.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--namespace", required=True)
    parser.add_argument("--context")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument(
        "--per-minute", type=float, help="submit at this rate, and report the delay to each pod"
    )
    parser.add_argument(
        "--ceiling", action="store_true", help="play the operator too; none may serve the namespace"
    )
    asyncio.run(main(parser.parse_args()))

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from portfire.kube import informer, watching
from portfire.kube.access import Access
from portfire.kube.client import Client
from portfire.kube.informer import Informer
from portfire.kube.objects import Object, path_to
from portfire.kube.watching import Collection
from tests.kube.space import Space

pytestmark = pytest.mark.cluster

WATCH = "watch=true"
LIST = "limit="


class Diary(list):
    def changed(self, item, deleted):
        self.append(f"{'deleted' if deleted else 'has'} {item.metadata.name}")

    def vanished(self, item):
        self.append(f"vanished {item.metadata.name}")

    def shaken(self):
        pass


@asynccontextmanager
async def informing(relay, space, model=Object):
    client, diary = Client(Access(relay.url)), Diary()
    cache = Informer(Collection(client, path_to("ConfigMap", space.name), model, {}), diary)
    try:
        await until(lambda: cache.lists)
        yield cache, diary
    finally:
        await cache.close()
        await client.close()


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():
            await asyncio.sleep(0.01)


def test_it_lists_in_pages_and_then_only_watches(relay, space, monkeypatch):
    monkeypatch.setattr(watching, "PAGE_SIZE", 2)
    monkeypatch.setattr(informer, "WATCH_SECONDS", (1, 1))
    for name in "abc":
        space.create("ConfigMap", name)

    async def scenario():
        async with informing(relay, space) as (cache, diary):
            space.create("ConfigMap", "d", data={"long": "x" * 900_000})
            await until(lambda: len(relay.seen(WATCH)) > 1)
            space.kubectl("delete", "configmap", "a")
            await until(lambda: len(diary) == 5)
            assert diary == ["has a", "has b", "has c", "has d", "deleted a"]
            assert [item.metadata.name for item in cache.items.values()] == ["b", "c", "d"]

    asyncio.run(scenario())
    assert len(relay.seen(LIST)) == 2


def test_a_bookmark_moves_it_past_changes_that_are_not_its_own(api_cluster, relay, space, monkeypatch):
    monkeypatch.setattr(informer, "WATCH_SECONDS", (5, 5))
    elsewhere = Space(api_cluster)

    class UnlikeABookmark(Object, frozen=True):
        data: dict

    async def scenario():
        async with informing(relay, space, UnlikeABookmark) as (cache, diary):
            version = elsewhere.create("ConfigMap", "a")["metadata"]["resourceVersion"]
            await until(lambda: int(cache.version) >= int(version))
            assert not diary and cache.lists == 1

    asyncio.run(scenario())


def test_an_expired_version_brings_a_new_list_and_what_was_missed(relay, space):
    space.create("ConfigMap", "old"), space.create("ConfigMap", "same")
    relay.trap(WATCH, 410)

    async def scenario():
        async with informing(relay, space) as (cache, diary):
            space.kubectl("delete", "configmap", "old")  # this blocks the loop, and so the informer
            space.create("ConfigMap", "new")
            await until(lambda: cache.lists == 2)
            assert diary == ["has old", "has same", "vanished old", "has new"]

    asyncio.run(scenario())


@pytest.mark.parametrize("fault", ["go silent", "hold request", "drop request", 429, 503])
def test_it_resumes_with_nothing_missed(relay, space, monkeypatch, fault):
    monkeypatch.setattr(informer, "WATCH_SECONDS", (1, 1))
    monkeypatch.setattr(watching, "GRACE_SECONDS", 0)
    relay.trap(WATCH, fault, times=2)

    async def scenario():
        async with informing(relay, space) as (cache, diary):
            space.create("ConfigMap", "brief")
            space.kubectl("delete", "configmap", "brief")
            await until(lambda: len(diary) == 2)
            assert diary == ["has brief", "deleted brief"]
            assert cache.lists == 1 and not cache.trouble

    asyncio.run(scenario())


def test_it_backs_off_and_says_why(relay, space):
    relay.trap(WATCH, 429, times=1000, message="slow down")

    async def scenario():
        async with informing(relay, space) as (cache, _):
            began = time.monotonic()
            await until(lambda: len(relay.seen(WATCH)) == 5)
            assert time.monotonic() - began > 0.7 and str(cache.trouble) == "slow down"

    asyncio.run(scenario())

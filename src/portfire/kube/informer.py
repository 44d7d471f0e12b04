"""A cache of a collection, kept current by one watch."""

import asyncio
import random
import time
from contextlib import aclosing
from typing import Generic, Protocol, TypeVar

from portfire.kube.backoff import Backoff
from portfire.kube.errors import KubeError
from portfire.kube.objects import Object
from portfire.kube.watching import Collection

T = TypeVar("T", bound=Object)
Seen = TypeVar("Seen", bound=Object, contravariant=True)

WATCH_SECONDS = (25, 35)
"""Each watch is renewed this often, which bounds how long a half-dead connection goes unnoticed."""


class Listener(Protocol[Seen]):
    """Called from the informer's task, so it must neither block nor fail."""

    def changed(self, item: Seen, deleted: bool) -> None:
        """One state of an object. States may be skipped across a new list, and a name may be reused."""

    def vanished(self, item: Seen) -> None:
        """An object, as last seen, was deleted while nobody watched. Its last state is not known."""

    def shaken(self) -> None:
        """`lists` or `trouble` has changed."""


class Informer(Generic[T]):
    def __init__(self, collection: Collection[T], listener: Listener[T]) -> None:
        self.items: dict[str, T] = {}
        """By uid."""
        self.version: str | None = None
        """How far `items` has come. None until a list has been read."""
        self.lists = 0
        """How many have been read. An object can come and go unseen only before one of them."""
        self.trouble: KubeError | None = None
        """Why `items` is not being kept current."""
        self._collection = collection
        self._listener = listener
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        backoff = Backoff()
        while True:
            began, failure = time.monotonic(), None
            try:
                await self._watch(self.version or await self._list())
            except KubeError as error:
                failure = error
                # The version has expired, or is from before a restore of etcd, or only lists are allowed.
                if not error.transient or "Too large resource version" in str(error):
                    self.version = None
                if error.status != 410:
                    self._set_trouble(error)
            lasted = time.monotonic() - began > 5
            if lasted:
                backoff.reset()
            if failure or not lasted:
                await asyncio.sleep(backoff.pause(failure))

    async def _list(self) -> str:
        items, version = await self._collection.read()
        before, self.items = self.items, {item.metadata.uid: item for item in items}
        for uid, item in before.items():
            if uid not in self.items:
                self._listener.vanished(item)
        for uid, item in self.items.items():
            if before.get(uid) != item:
                self._listener.changed(item, deleted=False)
        self.version = version
        self.lists += 1
        self._listener.shaken()
        return version

    async def _watch(self, since: str) -> None:
        watch = self._collection.watch(since, random.randint(*WATCH_SECONDS), lambda: self._set_trouble(None))
        async with aclosing(watch) as changes:
            async for change in changes:
                self.version = change.version
                if item := change.item:
                    self.items[item.metadata.uid] = item
                    if change.deleted:
                        del self.items[item.metadata.uid]
                    self._listener.changed(item, change.deleted)

    def _set_trouble(self, trouble: KubeError | None) -> None:
        before, self.trouble = self.trouble, trouble
        if str(before) != str(trouble):
            self._listener.shaken()

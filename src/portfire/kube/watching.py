"""Listing and watching a collection."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic, Literal, TypeVar

from msgspec import Raw, Struct

from portfire.kube.client import Client, Query, decode
from portfire.kube.errors import ApiError, NoReply
from portfire.kube.objects import Object, Page

T = TypeVar("T", bound=Object)

PAGE_SIZE = 500
GRACE_SECONDS = 10
"""How long a watch may outlast the time at which the server should end it, before it is taken for dead."""
REPLAY_SECONDS = 2


class _Event(Struct):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: Raw


class Change(Struct, Generic[T]):
    version: str
    item: T | None = None
    """None for a bookmark, which only says how far the watch has come."""
    deleted: bool = False


class Collection(Generic[T]):
    """The objects at `path` that `selectors` pick, as records of the type `model`."""

    def __init__(self, client: Client, path: str, model: type[T], selectors: Query) -> None:
        self._client = client
        self._path = path
        self._model = model
        self._selectors = selectors

    async def read(self) -> tuple[list[T], str]:
        """All of them as they are now, and the version from which a watch carries on."""
        items: list[T] = []
        query = {**self._selectors, "limit": str(PAGE_SIZE)}
        while True:
            page = await self._client.get(self._path, Page[self._model], query)  # type: ignore[name-defined]
            items += page.items or ()
            if not page.metadata.more:
                return items, page.metadata.version
            query["continue"] = page.metadata.more

    async def watch(
        self, since: str, seconds: int, opened: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Change[T], None]:
        """Each change after a version, for about `seconds`. Fails with status 410 if that is too long ago."""
        query = {
            **self._selectors,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": since,
            "timeoutSeconds": str(seconds),
        }
        async with self._client.stream(self._path, query, silence=seconds + GRACE_SECONDS) as runs:
            opened()
            async for lines in runs:
                for line in lines.splitlines():
                    yield self._change(decode(line, _Event))

    async def replay(self, since: str) -> AsyncGenerator[Change[T], None]:
        """Each change from a version until now.

        Nothing marks the end of the past. The server sends it first, so a watch that runs its whole time
        has seen it all.
        """
        began = time.monotonic()
        async with aclosing(self.watch(since, REPLAY_SECONDS)) as changes:
            async for change in changes:
                yield change
        if time.monotonic() - began < REPLAY_SECONDS * 0.9:
            raise NoReply("the API server ended a watch early")

    def _change(self, event: _Event) -> Change[T]:
        if event.type == "ERROR":
            raise ApiError(bytes(event.object))
        if event.type == "BOOKMARK":  # its object is hollow, with nulls where a real one has none
            return Change(decode(event.object, Object).metadata.resource_version)
        item = decode(event.object, self._model)
        return Change(item.metadata.resource_version, item, event.type == "DELETED")

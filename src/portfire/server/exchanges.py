"""Reads requests and writes replies."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TypeVar

import msgspec
from aiohttp import web

from portfire import api
from portfire.errors import InvalidInput
from portfire.scheduling.job import Job
from portfire.server import views

T = TypeVar("T")


async def body(request: web.Request, model: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=model)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"the request's body: {error}") from None


def query(request: web.Request, model: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query), model, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"the request's query: {error}") from None


def key_of(request: web.Request) -> str:
    if not (key := request.headers.get(api.KEY_HEADER)):
        raise InvalidInput(f"the header {api.KEY_HEADER} is missing")
    return key


def reply(content: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=status, content_type="application/json")


async def stream(request: web.Request, items: AsyncGenerator[msgspec.Struct]) -> web.StreamResponse:
    """One frame to a line. The status waits for the first item, so that a bad request still gets its own."""
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})

    async def send(frame: msgspec.Struct) -> None:
        await response.prepare(request)
        await response.write(msgspec.json.encode(frame) + b"\n")

    with suppress(ConnectionError):
        async with aclosing(items):
            async for item in items:
                await send(api.Update(views.summary(item)) if isinstance(item, Job) else item)
        await send(api.End())
    return response

"""Calls to the server. Every one is safe to repeat, and is repeated if the server goes away."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from socket import socket
from typing import TypeVar
from urllib.parse import urlencode

from msgspec import json
from msgspec.structs import asdict

from portfire import __version__, api
from portfire.client.private_server import PrivateServer
from portfire.errors import InvalidInput, NoSuchJob, PortfireError
from portfire.home import Home
from portfire.scheduling.queues.answers import Why
from portfire.spec.job import JobSpec

T = TypeVar("T")

_PAUSES = (0, 0.02, 0.05, 0.1, 0.2, 0.5)
_SILENCE = 120
"""How long a server may leave a request unanswered."""


class _Interrupted(Exception):
    """The server went away before its reply was whole."""


class _NotFound(InvalidInput):
    pass


class Client:
    def __init__(self, home: Home, sites: Callable[[], list[api.Site]] = list) -> None:
        """A job that the server does not have is sought among the SparkApplications of `sites`."""
        if os.environ.get("PORTFIRE_URL"):
            raise InvalidInput("PORTFIRE_URL is set, but this version cannot use a remote server; unset it")
        self.home = home
        self._server = PrivateServer(home)
        self._sites = sites

    def submit(self, submission: api.Submission, key: str | None = None) -> api.Accepted:
        key = key or os.urandom(16).hex()
        return self.call("POST", "/v1/jobs", api.Accepted, submission, {api.KEY_HEADER: key})

    def jobs(self, search: api.Search) -> api.Found:
        return self.call("POST", "/v1/search", api.Found, search)

    def status(self, job_id: str) -> api.JobStatus:
        return self.call("GET", _path(job_id), api.JobStatus)

    def why(self, job_id: str) -> Why:
        return self.call("GET", f"{_path(job_id)}/why", Why)

    def queues(self, settings_file: Path | None) -> api.QueuesReport:
        wanted = api.QueuesWanted(str(settings_file) if settings_file else None)
        return self.call("POST", "/v1/queues", api.QueuesReport, wanted)

    def spec(self, job_id: str) -> JobSpec:
        return self.call("GET", f"{_path(job_id)}/spec", JobSpec)

    def kill(self, job_id: str, signal: int | None = None) -> api.JobSummary:
        return self.call("POST", f"{_path(job_id)}/kill", api.JobSummary, api.Kill(signal))

    def retry(self, job_id: str, retry: api.Retry) -> api.JobSummary:
        return self.call("POST", f"{_path(job_id)}/retry", api.JobSummary, retry)

    def changes(self, job_id: str) -> Iterator[api.Output | api.Update]:
        """Until the job has finished."""
        return self._job_frames(f"{_path(job_id)}/changes", api.Cursor())

    def log(self, job_id: str, attempt: int, follow: bool) -> Iterator[api.Output | api.Update]:
        """From the start of that attempt; 0 is the latest. Following ends when the job has finished."""
        return self._job_frames(f"{_path(job_id)}/log", api.Cursor(attempt), follow=follow)

    def running_server(self) -> api.ServerStatus | None:
        """Never starts one."""
        return self._ask_running("GET", "/v1/server")

    def stop_server(self) -> api.ServerStatus | None:
        """Asks it to go, and does not wait."""
        return self._ask_running("POST", "/v1/server/stop")

    def _ask_running(self, method: str, path: str) -> api.ServerStatus | None:
        if not self.home.socket.exists():
            return None
        self.home.prepare()
        if not (connection := self.home.connect()):
            return None
        try:
            return json.decode(b"".join(_exchange(connection, method, path, None, {})), type=api.ServerStatus)
        except _Interrupted:
            return None

    def call(
        self,
        method: str,
        path: str,
        reply: type[T],
        body: object = None,
        headers: dict[str, str] | None = None,
    ) -> T:
        content = None if body is None else encode(body)
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                return json.decode(b"".join(self._lines(method, path, content, headers)), type=reply)
            except _Interrupted:
                continue
        raise self._server.failure()

    def frames(
        self, request: Callable[[], tuple[str, str, bytes | None]], decoder: "json.Decoder[T | api.End]"
    ) -> Iterator[T]:
        """`request` gives the method, path and body anew whenever the stream has to be taken up again."""
        pauses = iter(_PAUSES)
        while (pause := next(pauses, None)) is not None:
            time.sleep(pause)
            try:
                for line in self._lines(*request()):
                    if not line.endswith(b"\n"):
                        break
                    frame, pauses = decoder.decode(line), iter(_PAUSES)
                    if isinstance(frame, api.End):
                        return
                    yield frame
            except _Interrupted:
                continue
        raise self._server.failure()

    def _job_frames(
        self, path: str, cursor: api.Cursor, **query: object
    ) -> Iterator[api.Output | api.Update]:
        def request() -> tuple[str, str, None]:
            return "GET", f"{path}?{urlencode(asdict(cursor) | query)}", None

        decoder: json.Decoder[api.Frame] = json.Decoder(api.Frame)
        for frame in self.frames(request, decoder):
            if isinstance(frame, api.Output):
                cursor = frame.cursor
            yield frame

    def _lines(
        self, method: str, path: str, content: bytes | None = None, headers: dict[str, str] | None = None
    ) -> Iterator[bytes]:
        headers = {api.VERSION_HEADER: __version__, **(headers or {})}
        try:
            yield from _exchange(self._server.connect(), method, path, content, headers)
        except _NotFound:
            if not (job := re.match("/v1/jobs/[^/?]+", path)) or not (sites := self._sites()):
                raise
            list(_exchange(self._server.connect(), "POST", f"{job[0]}/find", encode(sites), headers))
            yield from _exchange(self._server.connect(), method, path, content, headers)


def _exchange(
    connection: socket, method: str, path: str, content: bytes | None, headers: dict[str, str]
) -> Iterator[bytes]:
    """The lines of the reply."""
    connection.settimeout(_SILENCE)
    with closing(HTTPConnection("portfire")) as http:
        http.sock = connection
        try:
            http.request(method, path, content, headers)
            response = http.getresponse()
            if response.status != 200:
                raise _problem(response)
            yield from response if response.chunked else [response.read()]
        except TimeoutError:
            raise PortfireError(f"the server has not answered for {_SILENCE} s") from None
        except (OSError, HTTPException):
            raise _Interrupted from None


def _problem(response: HTTPResponse) -> Exception:
    if response.status == 503:
        return _Interrupted()
    message = json.decode(response.read(), type=api.Problem).error
    if response.status == 404:
        return _NotFound(message)
    return InvalidInput(message) if response.status < 500 else PortfireError(message)


def encode(body: object) -> bytes:
    try:
        content = json.encode(body)
    except UnicodeEncodeError as error:
        raise InvalidInput(f"an argument or setting is not UTF-8 text (at character {error.start})") from None
    if len(content) > api.MAX_REQUEST_BYTES:
        raise InvalidInput(f"the job's description is over the limit of {api.MAX_REQUEST_BYTES >> 20} MiB")
    return content


def _path(job_id: str) -> str:
    if not (job_id.isascii() and job_id.isalnum() and len(job_id) <= 64):
        raise NoSuchJob(job_id)
    return f"/v1/jobs/{job_id.lower()}"

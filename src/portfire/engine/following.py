"""A job's changes and output, as they happen."""

import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from msgspec.structs import replace

from portfire.api import Cursor, Output, Stream
from portfire.engine.engine import Engine
from portfire.engine.waiting import within
from portfire.errors import InvalidInput, PortfireError
from portfire.scheduling.job import Job

_PIECE_BYTES = 256 << 10
_HEARTBEAT = 1.0
# No portable way exists to be told that a file has grown.
_LOG_POLL = 0.05
_STREAMS: tuple[Stream, ...] = ("stderr", "stdout")


async def changes(engine: Engine, job_id: str) -> AsyncGenerator[Job]:
    """The job at each change and every second, until it has finished."""
    while True:
        changed, job = engine.next_change(job_id), engine.store.job(job_id)
        yield job
        if job.finished:
            return
        while not await within(_HEARTBEAT, changed):
            yield job


async def log_so_far(engine: Engine, job_id: str, cursor: Cursor) -> AsyncGenerator[Output]:
    job = engine.store.job(job_id)
    reader = _LogReader(engine, job, cursor)
    if run := engine.run_of(job_id, reader.cursor.attempt):
        await run.fetch_log()
    for piece in reader.read():
        yield piece


async def log_and_changes(
    engine: Engine, job_id: str, cursor: Cursor, streams: Sequence[Stream] = _STREAMS, promptly: bool = True
) -> AsyncGenerator[Output | Job]:
    """The log from `cursor` on, through later attempts. An attempt's output comes before news of its end.

    Unless it is wanted `promptly`, the log is read only at each change and every second.
    """
    changed, job = engine.next_change(job_id), engine.store.job(job_id)
    reader = _LogReader(engine, job, cursor, streams)
    while True:
        run = engine.run_of(job_id, reader.cursor.attempt)
        with run.streaming_log() if run else nullcontext():
            while run is engine.run_of(job_id, reader.cursor.attempt):
                if changed.is_set():
                    changed, job = engine.next_change(job_id), engine.store.job(job_id)
                for piece in reader.read():
                    yield piece
                if job.attempts > reader.cursor.attempt:
                    reader.next_attempt()
                    continue
                yield job
                if job.finished:
                    return
                beat = time.monotonic() + _HEARTBEAT
                pause = _LOG_POLL if run and promptly else _HEARTBEAT
                while not await within(pause, changed) and time.monotonic() < beat:
                    for piece in reader.read():
                        yield piece


class _LogReader:
    def __init__(
        self, engine: Engine, job: Job, cursor: Cursor, streams: Sequence[Stream] = _STREAMS
    ) -> None:
        latest = max(job.attempts, 1)
        if cursor.attempt > latest + (not job.finished):
            raise InvalidInput(f"job {job.id} has no attempt {cursor.attempt}; it has had {job.attempts}")
        self.cursor = replace(cursor, attempt=cursor.attempt or latest)
        self._home = engine.home
        self._streams = streams
        self._job_id = job.id
        folder = self._home.attempt_folder(job.id, self.cursor.attempt)
        if job.finished and job.attempts and not folder.exists():
            raise PortfireError(f"the log of job {job.id} is gone: there is no folder {folder}")

    def next_attempt(self) -> None:
        self.cursor = Cursor(self.cursor.attempt + 1)

    def read(self) -> Iterator[Output]:
        """What the files hold now. Stopping there keeps a flood on one stream from hiding the other."""
        folder = self._home.attempt_folder(self._job_id, self.cursor.attempt)
        for stream in self._streams:
            for data in pieces(folder / stream, getattr(self.cursor, stream)):
                self.cursor = replace(self.cursor, **{stream: getattr(self.cursor, stream) + len(data)})
                yield Output(stream, data, self.cursor)


def pieces(path: Path, offset: int) -> Iterator[bytes]:
    with suppress(FileNotFoundError):
        if (size := path.stat().st_size) > offset:
            with path.open("rb") as file:
                file.seek(offset)
                while data := file.read(min(_PIECE_BYTES, size - file.tell())):
                    yield data

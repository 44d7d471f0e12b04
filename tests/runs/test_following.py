"""What following a run's jobs costs the server, in reads."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from portfire.api import Cursor
from portfire.engine import following
from portfire.home import Home
from portfire.scheduling.reports import Outcome
from tests.runs.test_course import ended


@pytest.mark.parametrize(("started", "promptly"), [(True, False), (False, True)])
def test_a_job_elsewhere_or_in_a_queue_is_looked_at_only_once_a_beat(
    tmp_path, monkeypatch, started, promptly
):
    job, files, rows = replace(ended("job", Outcome("failed")), state="running"), [], []
    run = SimpleNamespace(streaming_log=nullcontext) if started else None
    engine = SimpleNamespace(
        home=Home(tmp_path),
        store=SimpleNamespace(job=lambda name: rows.append(name) or job),
        next_change=lambda _: asyncio.Event(),
        run_of=lambda *_: run,
    )
    monkeypatch.setattr(following, "_HEARTBEAT", 0.05)
    monkeypatch.setattr(following, "_LOG_POLL", 0.001)
    monkeypatch.setattr(following, "pieces", lambda path, _: files.append(path.name) or ())

    async def three_beats():
        items = following.log_and_changes(engine, "job", Cursor(1), ["stdout"], promptly)
        return [await anext(items) for _ in range(3)]

    assert (asyncio.run(three_beats()), files, rows) == ([job] * 3, ["stdout"] * 3, ["job"])

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from msgspec.structs import replace

from portfire.scheduling.job import Attempt, Job
from portfire.spec.job import JobSpec
from portfire.spec.policy import Policy
from portfire.store import schema
from portfire.store.database import StoreError, open_database
from portfire.store.runs import StoredRuns
from portfire.store.store import Batch, Store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?%name.db"


def job(job_id, **fields):
    return Job(
        id=job_id, name="n", target="t", target_kind="local", policy=Policy(), submitted_at=1, **fields
    )


def batch(*jobs):
    changes = Batch()
    for each in jobs:
        changes.save(each)
    return changes


def test_the_migrations_make_the_declared_tables(path):
    with open_database(path).connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_migration_that_breaks_off_leaves_nothing(path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(Operations, "create_index", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            open_database(path)
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT name FROM sqlite_master").fetchall() == []
    assert Store(path).active() == []


def test_a_store_of_the_first_format_opens_whole(path, monkeypatch):
    changes = batch(job("a", attempt=Attempt(number=1, created_at=1, start_by=None)))
    changes.specs["a"], changes.access["a"] = JobSpec(application="a.py"), b"key"
    with monkeypatch.context() as patched:
        patched.setattr("portfire.store.database.REVISION", "1")
        with closing(Store(path)) as store:
            store.commit(changes)
    store = Store(path)
    assert (store.active(), store.spec("a"), store.access("a")) == (
        [changes.jobs["a"]],
        changes.specs["a"],
        b"key",
    )
    assert StoredRuns(store).unfinished() == []


def test_a_newer_format_is_refused(path):
    with open_database(path).begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '99'"))
    with pytest.raises(StoreError, match="newer Portfire"):
        Store(path)


def test_everything_comes_back_after_reopening(path):
    first, second = (Attempt(number=n, created_at=n, start_by=None) for n in (1, 2))
    spec = JobSpec(application="é.py", files={"a": b"\xff\0"})
    changes = batch(job("a", attempt=first), job("a", attempt=second))
    changes.specs["a"], changes.access["a"], changes.checkpoints["a", 2] = spec, b"key", b'{"pod": 1}'
    with closing(Store(path)) as store:
        store.commit(changes)
    store = Store(path)
    assert (store.active(), store.spec("a"), store.access("a")) == ([job("a", attempt=second)], spec, b"key")
    assert (store.checkpoint("a", 1), store.checkpoint("a", 2)) == ({}, {"pod": 1})
    assert store.history("a", 5) == [first, second]


def test_jobs_are_listed_in_the_order_of_submission_whatever_changed_since(path):
    store = Store(path)
    jobs = [job(name) for name in "zaybx"]
    store.commit(batch(*jobs))
    store.commit(batch(replace(jobs[3], state="killed"), replace(jobs[0], state="failed")))
    assert [each.id for each in store.newest(4)] == list("xbya")
    assert [each.id for each in store.newest(4, ["failed", "killed"])] == list("bz")
    assert [each.id for each in store.active()] == list("ayx")


def test_no_query_reads_more_rows_as_jobs_pile_up(path):
    store, steps = Store(path), []

    @sa.event.listens_for(store._engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def work(up_to):
        store.commit(batch(*(job(str(n), state="succeeded") for n in range(up_to))))
        steps.clear()
        store.newest(5), store.newest(5, ["succeeded", "failed"]), store.active(), store.job("3")
        return len(steps)

    assert work(10) * 1.5 > work(2000) > 0

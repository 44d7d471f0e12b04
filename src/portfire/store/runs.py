"""Reading and writing the runs of workflows."""

from collections.abc import Sequence
from hashlib import sha256

import sqlalchemy as sa
from msgspec import json
from sqlalchemy.dialects.sqlite import insert

from portfire.scheduling.job import UNFINISHED, State
from portfire.store.schema import blueprints, runs
from portfire.store.store import Batch, Store, upsert
from portfire.workflows.blueprint import Blueprint
from portfire.workflows.run import Run

_SAVE_RUN = upsert(runs, ["id"], "state", "record", "access")
_SAVE_BLUEPRINT = insert(blueprints).on_conflict_do_nothing()


def save_run(batch: Batch, run: Run, access: list[bytes]) -> None:
    """As it is at this moment. A finished run's access is erased."""
    row = {"id": run.id, "workflow": run.workflow, "state": run.state, "record": json.encode(run)}
    batch.others[runs, run.id] = _SAVE_RUN, row | {"access": None if run.finished else json.encode(access)}
    batch.erases |= run.finished


def save_blueprint(batch: Batch, blueprint: Blueprint) -> str:
    """Returns its digest."""
    content = json.encode(blueprint)
    digest = sha256(content).hexdigest()
    batch.others[blueprints, digest] = _SAVE_BLUEPRINT, {"digest": digest, "content": content}
    return digest


class StoredRuns:
    def __init__(self, store: Store) -> None:
        self._read = store.read

    def find(self, run_id: str) -> Run | None:
        return next(iter(self._runs(sa.select(runs.c.record).where(runs.c.id == run_id))), None)

    def unfinished(self) -> list[Run]:
        query = sa.select(runs.c.record).where(runs.c.state.in_(UNFINISHED))
        return self._runs(query.order_by(runs.c.position))

    def newest(self, limit: int, workflow: str | None, states: Sequence[State] = ()) -> list[Run]:
        query = sa.select(runs.c.record).order_by(runs.c.position.desc()).limit(limit)
        if workflow is not None:
            query = query.where(runs.c.workflow == workflow)
        return self._runs(query.where(runs.c.state.in_(states)) if states else query)

    def blueprint(self, digest: str) -> Blueprint:
        (content,) = self._read(sa.select(blueprints.c.content).where(blueprints.c.digest == digest))
        return json.decode(content, type=Blueprint)

    def access(self, run_id: str) -> list[bytes]:
        (content,) = self._read(sa.select(runs.c.access).where(runs.c.id == run_id))
        return json.decode(content, type=list[bytes])

    def _runs(self, query: sa.Executable) -> list[Run]:
        return [json.decode(record, type=Run) for record in self._read(query)]

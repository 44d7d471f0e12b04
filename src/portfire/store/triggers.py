"""Reading and writing deployments, and what their triggers have seen."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

import sqlalchemy as sa
from msgspec import json
from msgspec.structs import asdict

from portfire.store.schema import arrivals, deployed, deployments
from portfire.store.store import Batch, Store, upsert
from portfire.workflows.blueprint import Blueprint
from portfire.workflows.triggering.deployment import Arrival, Deployment, Fate
from portfire.workflows.triggering.messages import Access

_SAVE_RECORD = upsert(deployments, ["name"], "record")
_SAVE_DEPLOYED = upsert(deployed, ["name"], "blueprint", "access")
_SAVE_ARRIVAL = upsert(
    arrivals, ["workflow", "trigger", "subject"], "version", "arrived", "size", "stamp", "fate"
)
_ARRIVAL = sa.select(*(arrivals.c[name] for name in Arrival.__struct_fields__))
_KNOWN = sa.select(arrivals.c.subject, arrivals.c.version, arrivals.c.fate).where(
    arrivals.c.workflow == sa.bindparam("name"),
    arrivals.c.trigger == sa.bindparam("of"),
    arrivals.c.subject.in_(sa.bindparam("subjects", expanding=True)),
)
_AT_ONCE = 900
"""An old SQLite takes at most 999 parameters."""


def all_deployed(store: Store) -> list[tuple[Deployment, Blueprint, Access]]:
    query = sa.select(deployments.c.record, deployed.c.blueprint, deployed.c.access)
    return [
        (
            json.decode(record, type=Deployment),
            json.decode(plan, type=Blueprint),
            json.decode(keys, type=Access),
        )
        for record, plan, keys in store.rows(query.join_from(deployments, deployed))
    ]


class StoredDeployment:
    """Changes go into a batch, in order. Reads see only what has been committed."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._own = arrivals.c.workflow == name

    def save(self, batch: Batch, record: Deployment) -> None:
        _add(batch, _SAVE_RECORD, {"name": self._name, "record": json.encode(record)})

    def save_source(self, batch: Batch, blueprint: Blueprint, access: Access) -> None:
        row = {"name": self._name, "blueprint": json.encode(blueprint), "access": json.encode(access)}
        _add(batch, _SAVE_DEPLOYED, row)
        batch.erases = True

    def remove(self, batch: Batch) -> None:
        _add(batch, deployments.delete().where(deployments.c.name == self._name), {})
        batch.erases = True

    def note(self, batch: Batch, seen: Iterable[Arrival], fate: Fate) -> None:
        """Each takes the place of any earlier version."""
        every = (asdict(each) | {"workflow": self._name, "fate": fate} for each in seen)
        while rows := list(islice(every, _AT_ONCE)):  # SQLAlchemy copies a statement's rows several times
            _add(batch, _SAVE_ARRIVAL, rows)

    def settle(self, batch: Batch, arrival: Arrival, fate: Fate | None) -> None:
        """With no fate, it is forgotten. A later version that has taken its place is left as it is."""
        change = arrivals.update().values(fate=fate) if fate else arrivals.delete()
        same = (arrivals.c[name] == getattr(arrival, name) for name in ("trigger", "subject", "version"))
        _add(batch, change.where(self._own, *same), {})

    def forget(self, batch: Batch, trigger: str, *fates: Fate) -> None:
        """Those with one of the `fates`, or else all."""
        every = arrivals.delete().where(self._own, arrivals.c.trigger == trigger)
        _add(batch, every.where(arrivals.c.fate.in_(fates)) if fates else every, {})

    def known(self, trigger: str, subjects: list[bytes]) -> dict[bytes, tuple[str, Fate]]:
        """The version and fate of those that have been noted."""
        parts = (subjects[at : at + _AT_ONCE] for at in range(0, len(subjects), _AT_ONCE))
        return {
            subject: (version, fate)
            for part in parts
            for subject, version, fate in self._store.rows(_KNOWN, name=self._name, of=trigger, subjects=part)
        }

    def waiting(self, triggers: Collection[str], limit: int) -> list[Arrival]:
        """Oldest first."""
        # The expression keeps SQLite from choosing the primary key, and sorting all that a trigger has seen.
        wanted = arrivals.c.trigger.concat("").in_(triggers)
        query = _ARRIVAL.where(self._own, arrivals.c.fate == "waiting", wanted).order_by(arrivals.c.arrived)
        return [Arrival(*row) for row in self._store.rows(query.limit(limit))]

    def counts(self, fate: Fate) -> dict[str, int]:
        """By trigger."""
        trigger = arrivals.c.trigger.concat("")
        query = (
            sa.select(trigger, sa.func.count()).where(self._own, arrivals.c.fate == fate).group_by(trigger)
        )
        return dict(self._store.rows(query))


def _add(batch: Batch, statement: sa.Executable, rows: dict[str, Any] | list[dict[str, Any]]) -> None:
    batch.others[object()] = statement, rows

"""Opens the SQLite file, and brings its tables up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection as SqliteConnection

import sqlalchemy as sa

from portfire.errors import PortfireError
from portfire.store.schema import REVISION

_MIGRATIONS = Path(__file__).with_name("migrations")
_PRAGMAS = (
    "journal_mode = WAL",
    # A commit that a power cut undid would let an attempt run twice. The second is for macOS.
    "synchronous = FULL",
    "fullfsync = ON",
    "foreign_keys = ON",
    "secure_delete = ON",
)


class StoreError(PortfireError):
    """The store cannot be read or written."""


@contextmanager
def failures_of(path: Path) -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise StoreError(f"{path}: {error.orig}") from None


def open_database(path: Path) -> sa.Engine:
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: SqliteConnection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    with failures_of(path), engine.begin() as connection:
        if (revision := _revision(connection)) != REVISION:
            _migrate(connection, revision, path)
    return engine


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()


def _migrate(connection: sa.Connection, revision: str | None, path: Path) -> None:
    # Alembic takes longer to import than the rest of start-up, so it is left out when there is nothing to do.
    from alembic import command, config

    if revision and int(revision) > int(REVISION):
        raise StoreError(f"{path} was written by a newer Portfire (format {revision}); upgrade this one")
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    # The driver would commit each CREATE by itself, and a crash would leave half a schema.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    command.upgrade(settings, REVISION)

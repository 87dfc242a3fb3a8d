"""Captures the tables of a PostgreSQL database."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import psycopg
from psycopg import IsolationLevel, sql

from intakt.db.statements import Connection
from intakt.errors import UnavailableError
from intakt.sources.replica.known import Known, given_names
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.postgres import catalog, session, snapshot
from intakt.sources.replica.postgres.catalog import Catalog
from intakt.sources.replica.settings import ReplicaSettings

PATIENCE_SECONDS = 10


def capture(source: ReplicaSettings, into: str, result: Capture, slot: str | None) -> None:
    """With the name of a follower's slot, the columns that the log lacks are left out."""
    with session.translate_errors(), closing(session.connect(source)) as db:
        db.isolation_level, db.read_only = IsolationLevel.REPEATABLE_READ, True
        read = partial(catalog.read, db, source, slot or "", into, given_names(result.before), is_polled=not slot)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _try(db, read, result):
            if time.monotonic() > deadline:
                raise UnavailableError("a table of its source is locked, as by a change of its columns. Let that end.")
            time.sleep(0.05)
            result.tick()


def _try(db: Connection, read: Callable[[], Catalog], result: Capture) -> bool:
    """A table that is emptied or rewritten looks empty to an older snapshot, so the locks come before the snapshot.

    It never waits for one while it holds another, so it causes no deadlock at the source.
    """
    locked = _leaves(read(), result)
    with db.transaction():
        try:
            for _, schema, name in sorted(locked):
                snapshot.SQL.run(db, "lock", table=sql.Identifier(schema, name))
        except (psycopg.errors.LockNotAvailable, psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
            raise psycopg.Rollback from None
        if not _leaves(found := read(), result) <= locked:
            return False
        result.remarks += found.remarks
        result.problems |= {name: [obstacle] for name, obstacle in found.obstacles.items()}
        result.present |= found.obstacles.keys()
        for name, table in found.tables.items():
            if result.wants(name):
                known = Known(table.schema, table.name, table.table, table.listed)
                result.add(known, map(b"".join, snapshot.rows_of(db, table)))
        return True
    return False


def _leaves(found: Catalog, result: Capture) -> set[tuple[int, str, str]]:
    wanted = [table for name, table in found.tables.items() if result.is_wanted(name)]
    return {(leaf.oid, leaf.schema, leaf.name) for table in wanted for leaf in table.leaves}

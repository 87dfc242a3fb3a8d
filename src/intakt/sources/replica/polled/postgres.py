"""Captures the tables of a PostgreSQL database."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from psycopg import IsolationLevel

from intakt.db.statements import Connection
from intakt.errors import UnavailableError
from intakt.sources.replica.known import Known, given_names
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.postgres import catalog, session, snapshot
from intakt.sources.replica.postgres.catalog import Catalog, SourceTable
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
    """The snapshot starts with the first lock, so that hardly any table can be altered before it is locked."""
    locked = _wanted(found := read(), result)
    with db.transaction():
        if locked and not (snapshot.lock(db, locked) and _leaves(_wanted(found := read(), result)) <= _leaves(locked)):
            return False
        result.remarks += found.remarks
        result.problems |= {name: [obstacle] for name, obstacle in found.obstacles.items()}
        result.present |= found.obstacles.keys()
        for name, table in found.tables.items():
            if result.wants(name):
                known = Known(table.schema, table.name, table.table, table.listed)
                result.add(known, map(b"".join, snapshot.rows_of(db, table)))
    return True


def _wanted(found: Catalog, result: Capture) -> list[SourceTable]:
    return [table for name, table in found.tables.items() if result.is_wanted(name)]


def _leaves(tables: list[SourceTable]) -> set[tuple[int, str, str]]:
    return {(leaf.oid, leaf.schema, leaf.name) for table in tables for leaf in table.leaves}

"""The source as it was at one position of its log, through the snapshot of a temporary slot."""

import secrets
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack

import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.catalog import SourceTable
from intakt.sources.replica.postgres.stream import wait_for
from intakt.sources.replica.settings import ReplicaSettings

SQL = Statements(__file__)
LOCK_TRIES = 5


class Snapshot:
    """It sees just the transactions that committed before `position`. A process that dies leaves nothing of it."""

    def __init__(self, source: ReplicaSettings, slot: str, resources: ExitStack) -> None:
        self.slot, self.position = f"{slot}_{secrets.token_hex(3)}", 0
        self._maker = session.connect(source, replication=True)
        resources.callback(self._maker.close)
        self.db = session.connect(source)
        resources.callback(self.db.close)

    def take(self) -> Generator[None]:
        """It halts now and then while the server waits for the transactions that are open."""
        maker = self._maker
        SQL.run(maker, "wait_patiently")
        maker.pgconn.send_query(
            f"CREATE_REPLICATION_SLOT {self.slot} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT".encode()
        )
        try:
            while maker.pgconn.is_busy():
                wait_for(maker, 0.25)
                yield
        except GeneratorExit:
            maker.cancel_safe(timeout=2)
            raise
        result = session.last_result(maker)
        position, name = (bytes(result.get_value(0, column) or b"").decode() for column in (1, 2))
        self.position = session.lsn(position)
        SQL.run(self.db, "enter", snapshot=sql.Literal(name))

    def lock(self, tables: Iterable[SourceTable]) -> bool:
        """A table that is rewritten would look empty. It never waits for a lock, so it causes no deadlock."""
        leaves = [sql.Identifier(leaf.schema, leaf.name) for table in tables for leaf in table.leaves]
        for tries in range(LOCK_TRIES):
            try:
                with self.db.transaction():
                    for leaf in leaves:
                        SQL.run(self.db, "lock", table=leaf)
            except psycopg.errors.LockNotAvailable:
                time.sleep(0.02 * tries)
            except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName, psycopg.errors.WrongObjectType):
                return False
            else:
                return True
        return False


def rows_of(db: Connection, table: SourceTable) -> Iterator[list[bytes]]:
    """In batches of COPY's lines."""
    columns = names(column.name for column in table.table.columns)
    for leaf in table.leaves:
        query = SQL.compose("rows", columns=columns, table=sql.Identifier(leaf.schema, leaf.name))
        yield from session.copied_rows(db, query)

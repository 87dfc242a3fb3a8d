"""The source as it was at one position of its log, through the snapshot of a temporary slot."""

import secrets
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack

import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import IntaktError
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.catalog import SourceTable
from intakt.sources.replica.postgres.session import wait_for
from intakt.sources.replica.settings import ReplicaSettings

SQL = Statements(__file__)
LOCK_TRIES = 5
EVERY_ROW = sql.SQL("true")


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


def lock(db: Connection, tables: Iterable[SourceTable]) -> bool:
    """False if one is locked, or was emptied or rewritten after the session's snapshot, to which it would look empty.

    It does not wait for a lock while it holds another, so it causes no deadlock.
    """
    leaves = {leaf.oid: sql.Identifier(leaf.schema, leaf.name) for table in tables for leaf in table.leaves}
    for tries in range(LOCK_TRIES):
        try:
            with db.transaction():
                for leaf in leaves.values():
                    SQL.run(db, "lock", table=leaf)
        except psycopg.errors.LockNotAvailable:
            time.sleep(0.02 * tries)
        except (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName, psycopg.errors.WrongObjectType):
            return False
        else:
            quoted = [leaf.as_string(db) for leaf in leaves.values()]
            return bool(SQL.value(db, "are_unchanged", names=quoted, oids=list(leaves)))
    return False


def rows_of(db: Connection, table: SourceTable, condition: sql.Composable = EVERY_ROW) -> Iterator[list[bytes]]:
    """In batches of COPY's lines."""
    columns = names(column.name for column in table.table.columns)
    encoding = sql.Literal("SQL_ASCII" if table.has_raw_text else "UTF8")
    for leaf in table.leaves:
        name = sql.Identifier(leaf.schema, leaf.name)
        query = SQL.compose("rows", columns=columns, table=name, condition=condition, encoding=encoding)
        for rows in session.copied_rows(db, query):
            if table.has_raw_text:
                _refuse_other_bytes(table, b"".join(rows))
            yield rows


def _refuse_other_bytes(table: SourceTable, lines: bytes) -> None:
    try:
        lines.decode()
    except UnicodeDecodeError as error:
        start, columns = lines.rfind(b"\n", 0, error.start) + 1, [column.name for column in table.table.columns]
        column = columns[lines.count(b"\t", start, error.start)]
        values = dict(zip(columns, lines[start : lines.index(b"\n", start)].split(b"\t"), strict=True))
        row = ", ".join(f"{name} is {repr(values[name][:40])[1:]}" for name in table.table.key or [column])
        raise IntaktError(
            f"{table.label}.{column} has bytes that are no UTF-8, as where {row}. Correct them at the source, or "
            "leave the column out with `exclude_columns`."
        ) from None

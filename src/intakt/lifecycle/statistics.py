"""Clears deleted values out of PostgreSQL's planner statistics, which hold samples of every column."""

from contextlib import suppress

import psycopg
from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.ledger import guard

SQL = Statements(__file__)


def renew_statistics(db: Connection, tables: list[sql.Identifier]) -> list[str]:
    """Return the tables and columns whose old samples this role could not remove."""
    for table in tables:
        SQL.run(db, "vacuum", table=table)
    left = []
    for schema, name in SQL.run(db, "sampled", tables=[table.as_string(db) for table in tables]).fetchall():
        # ANALYZE leaves the statistics of an empty table as they were.
        if not SQL.value(db, "has_rows", table=sql.Identifier(schema, name)) and (columns := _clear(db, schema, name)):
            left.append(f"{schema}.{name} ({', '.join(columns)})")
    return left


def _clear(db: Connection, schema: str, name: str) -> list[str]:
    """The first way needs a superuser, the second PostgreSQL 18, and the third a column that nothing rests on."""
    for way in ("delete_statistics", "clear_statistics"):
        with suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.UndefinedFunction):
            SQL.run(db, way, schema=schema, name=name)
            return []
    left = []
    for column, type_ in SQL.run(db, "sampled_columns", schema=schema, name=name).fetchall():
        same = {"column": sql.Identifier(column), "type": sql.SQL(type_)}
        try:
            with db.transaction():
                lock_out_readers(db, [table := sql.Identifier(schema, name)])
                with guard.lifted_from(db, table):
                    SQL.run(db, "restate_type", table=table, **same)
        except (psycopg.NotSupportedError, psycopg.ProgrammingError):
            left.append(column)
    return left

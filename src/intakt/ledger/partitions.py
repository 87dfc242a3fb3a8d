"""Partitions: by month, then by a few hash buckets of the tenant. One for each tenant would exhaust the lock table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.ledger import guard
from intakt.ledger.catalog import PreviewTable, StagedTable, Table

if TYPE_CHECKING:
    import polars as pl

SQL = Statements(__file__)
BY_TENANT = sql.SQL("partition by hash (_tenant)")


def partition_clause(table: Table) -> sql.Composable:
    if month := table.dataset.month:
        return sql.SQL("partition by range ({})").format(sql.Identifier(month))
    return BY_TENANT if _buckets(table) else sql.SQL("")


def create_fixed(db: Connection, table: Table) -> None:
    """The partitions that do not depend on the data."""
    if not table.dataset.month:
        _create_buckets(db, table, table.current, f"_{table.id}")


def create_months_for(db: Connection, table: Table, rows: pl.DataFrame) -> None:
    if (month := table.dataset.month) and rows.height:
        from intakt.ledger import arrays

        # The first and last moment of each day stand for the rest, in whatever zone they are spelled.
        moments = rows[month].unique().sort()
        days = moments.str.head(10)
        ends = moments.filter(days.is_first_distinct() | days.is_last_distinct()).to_frame()
        create_months(db, table, SQL.compose("undeleted", rows=arrays.relation(ends, table.dataset.types)))


def create_months(db: Connection, table: Table, stage: sql.Composable) -> None:
    """Make room for every month that the staged records fall in."""
    if not table.dataset.month or isinstance(table, PreviewTable):
        return
    months = SQL.run(db, "staged_months", stage=stage, month=sql.Identifier(table.dataset.month)).fetchall()
    for suffix, start, end in months:
        name, schema = f"_{table.id}_{suffix}", _schema(table)
        if SQL.value(db, "exists", schema=schema, name=name):
            continue
        if not isinstance(table, StagedTable):
            SQL.run(db, "lock")
        if not SQL.value(db, "exists", schema=schema, name=name):
            partition = sql.Identifier(schema, name)
            layout = BY_TENANT if _buckets(table) else sql.SQL("")
            SQL.run(db, "create_month", partition=partition, current=table.current, layout=layout)
            _create_buckets(db, table, partition, name)
            bounds = {"start": sql.Literal(start), "end": sql.Literal(end)}
            SQL.run(db, "attach_month", partition=partition, current=table.current, **bounds)
            if isinstance(table, StagedTable):  # it stays unpublished for as long as the rest
                for leaf in SQL.run(db, "logged_early", schema=schema, history=table.name).fetchall():
                    SQL.run(db, "make_unlogged", partition=sql.Identifier(schema, *leaf))
            else:
                guard.put_on_partition(db, table, partition)


def _schema(table: Table) -> str:
    return table.schemas[1] if isinstance(table, StagedTable) else "intakt_history"


def _buckets(table: Table) -> int:
    return table.dataset.spec.partition.tenant_buckets if table.dataset.spec.partition else 0


def _create_buckets(db: Connection, table: Table, parent: sql.Identifier, prefix: str) -> None:
    for bucket in range(_buckets(table)):
        partition = sql.Identifier(_schema(table), f"{prefix}_{bucket}")
        share = {"buckets": sql.Literal(_buckets(table)), "bucket": sql.Literal(bucket)}
        SQL.run(db, "create_bucket", partition=partition, parent=parent, **share)

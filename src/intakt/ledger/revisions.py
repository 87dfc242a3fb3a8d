"""The log of writes, the difference between two, and a record's revisions."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import Any, Literal

from psycopg import sql

from intakt.db.statements import Connection, Statements, all_of, names
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.counts import Counts

SQL = Statements(__file__)
Event = Literal["new", "changed", "removed"]


@dataclass(kw_only=True)
class LogEntry(Counts):
    """What one write did to one dataset."""

    write: int
    time: datetime
    kind: str
    dataset: str
    tenant: str
    records: int
    files: list[str]


@dataclass(frozen=True, kw_only=True)
class Difference:
    change: Event
    key: dict[str, Any]
    before: dict[str, Any] | None
    after: dict[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Revision:
    """A record as a write left it. For a removal, `values` is None."""

    key: dict[str, Any]
    change: Event
    write: int
    time: datetime
    kind: str
    values: dict[str, Any] | None
    delivery: int | None = None
    file: str | None = None
    position: int | None = None
    origin: dict[str, Any]
    """The job, or the step's version and inputs."""


def log(db: Connection, table: Table | None, limit: int | None) -> list[LogEntry]:
    """Newest first."""
    cursor = SQL.run(db, "log", dataset=table and table.id, limit=limit)
    columns = [column.name for column in cursor.description or []]
    return [LogEntry(**dict(zip(columns, row, strict=True))) for row in cursor]


def is_rekeyed(db: Connection, table: Table) -> bool:
    return bool(SQL.value(db, "is_rekeyed", id=table.id))


def sides(table: Table, before: sql.Composable, after: sql.Composable, rekeyed: bool) -> dict[str, sql.Composable]:
    """From the queries of two states: the relations `before` and `after`, and the columns that pair their records.

    Records from before a change of key may share today's key. Those are paired only with their equals.
    """
    pairing = ["_record", "_copy"] if rekeyed else table.identity
    if rekeyed:
        side = partial(SQL.compose, "side", before=before, after=after, identity=names(table.identity))
        before, after = side(side=sql.Literal(0)), side(side=sql.Literal(1))
    columns = {"pairing": names(pairing), "a_pairing": names(pairing, "a"), "b_pairing": names(pairing, "b")}
    return {"before": before, "after": after, **columns}


def diff(db: Connection, table: Table, start: int, end: int) -> Generator[Difference]:
    live = sql.SQL("not _retired" if table.retires else "true")
    then, now = (SQL.compose("state", at=table.at, write=sql.Literal(write), live=live) for write in (start, end))
    query = SQL.compose("diff", **sides(table, then, now, is_rekeyed(db, table)))
    with db.cursor() as cursor:
        for before, after in cursor.stream(query):
            yield difference(table, before, after)


def difference(table: Table, before: dict[str, Any] | None, after: dict[str, Any] | None) -> Difference:
    """From a record's two stored rows, of which one may be absent."""
    change: Event = "new" if before is None else "removed" if after is None else "changed"
    key = _key(table, after or before or {})
    return Difference(change=change, key=key, before=_values(table, before), after=_values(table, after))


def history(db: Connection, table: Table, matching: Mapping[str, str | None]) -> list[Revision]:
    """Every revision, oldest first, of each record that ever had these values."""
    equal, is_null = sql.SQL("{} = {}").format, sql.SQL("{} is null").format
    conditions = (
        is_null(sql.Identifier(column)) if text is None else equal(sql.Identifier(column), sql.Literal(text))
        for column, text in matching.items()
    )
    rows = SQL.run(
        db,
        "history",
        current=table.current,
        history=table.history,
        columns=names(table.columns),
        identity=names(table.identity),
        matching=all_of(conditions),
    ).fetchall()
    revisions: list[Revision] = []
    for _, record in groupby(rows, key=lambda row: row[0]):
        stated = [row[1:] for row in record]
        starts = {row["_write_id"] for row, *_ in stated}
        standing = False
        for row, file, began, ended in stated:
            key = _key(table, row)
            if row.get("_retired"):
                revisions.append(Revision(key=key, change="removed", values=None, **_write(began)))
            else:
                source = {"delivery": row["_delivery"], "file": file, "position": row["_position"]}
                change: Event = "changed" if standing else "new"
                revisions.append(
                    Revision(key=key, change=change, values=_values(table, row), **source, **_write(began))
                )
            standing = row["_until_id"] in starts and not row.get("_retired")
            if ended and row["_until_id"] not in starts:
                revisions.append(Revision(key=key, change="removed", values=None, **_write(ended)))
    return revisions


def _write(write: dict[str, Any]) -> dict[str, Any]:
    time = datetime.fromisoformat(write["committed_at"])
    return {"write": write["number"], "time": time, "kind": write["kind"], "origin": write["origin"]}


def _key(table: Table, row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in table.identity}


def _values(table: Table, row: dict[str, Any] | None) -> dict[str, Any] | None:
    return row and {name: row[name] for name in table.dataset.types}


def totals(table: Table, tenant: Tenant) -> sql.Composed:
    """For each write's `number`: the `records` that it reported, and those `found` by adding up the revisions."""
    return SQL.compose(
        "totals",
        current=table.current,
        history=table.history,
        mine=table.rows_of(tenant),
        live=sql.SQL("not _retired" if table.retires else "true"),
        dataset=sql.Literal(table.id),
        tenant=sql.Literal(tenant.id),
    )

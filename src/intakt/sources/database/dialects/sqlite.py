"""SQLite, where a column may hold any value whatever its declared type. That type counts only if all its values fit."""

import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from intakt.schema import moments
from intakt.schema.types import QUOTED
from intakt.sources.database.dialects.base import Column, Dialect, Kept
from intakt.sources.database.relation import Relation
from intakt.sources.database.values import Stated, kind_of, stated

LOCK_SECONDS = 10
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?|\d\d:\d\d:\d\d(?:\.\d+)?")
# By the words in a declared type, the types to try. After the first rows come SQLite's own rules of affinity.
_CANDIDATES = {
    "^BOOL": ("boolean", "bigint"),
    "^(?:DATETIME|TIMESTAMP)": ("timestamp", "timestamptz", "bigint"),
    "^DATE": ("date", "timestamp", "timestamptz", "bigint"),
    "^TIME": ("time",),
    "INT": ("bigint",),
    "CHAR|CLOB|TEXT": ("text",),
    "BLOB": ("bytea",),
    "REAL|FLOA|DOUB": ("double precision",),
    "^(?:NUM|DEC)": ("numeric",),
}
_DAY = rf"(?:{moments.ISO_DATE}|0001-01-01)"  # many programs write that day for none
_CLOCK = rf"(?:{moments.ISO_TIME}|(?:[01][0-9]|2[0-3]):[0-5][0-9])"
_MOMENTS = {
    "date": re.compile(_DAY),
    "time": re.compile(_CLOCK),
    "timestamp": re.compile(rf"{_DAY}(?:[ T]{_CLOCK})?"),
    "timestamptz": re.compile(
        rf"(?!0001-01-01.*\+(?!00:00)|9999-12-31.*-){_DAY}[ T]{_CLOCK}(?:Z|[+-](?:0[0-9]|1[0-5]):[0-5][0-9])"
    ),
}
_CLASSES: dict[str, tuple[type, ...]] = {
    "bigint": (int,), "text": (str,), "bytea": (bytes,), "double precision": (float,), "numeric": (int, float),
}  # fmt: skip


class Sqlite(Dialect):
    def engine_settings(self, url: sa.URL, *, snapshot: bool) -> tuple[sa.URL, dict[str, Any]]:
        return sa.make_url("sqlite://"), {"creator": partial(_connect, Path(str(url.database)), snapshot=snapshot)}

    def begin(self, db: sa.Connection, *, snapshot: bool) -> None:
        if snapshot:
            db.exec_driver_sql("begin")

    def columns(self, db: sa.Connection, relation: Relation, kept: Kept) -> list[Column] | None:
        if not (written := _declarations(db, relation)):
            return None
        names = relation.names(db) if relation.table or relation.is_filtered else [name for name, _ in written]
        wanted = [candidates(declaration) for _, declaration in written]
        undecided = [() if kept(name) else types for name, types in zip(names, wanted, strict=True)]
        fitting = first_fitting(db, relation.whole(), undecided)
        types = [
            found or (kept(name) if kept(name) in each else None)
            for name, each, found in zip(names, wanted, fitting, strict=True)
        ]
        return [Column(name, type_, partial(_stated_as, type_)) for name, type_ in zip(names, types, strict=True)]

    def undeclared(self, name: str) -> Column:
        return Column(name, None, partial(_stated_as, None))

    def open_transactions(self, db: sa.Connection) -> set[str]:
        return set()  # it has one writer at a time, so none commits behind another


def candidates(declaration: str) -> tuple[str, ...]:
    return next((types for words, types in _CANDIDATES.items() if re.search(words, declaration.upper())), ())


def first_fitting(
    db: sa.Connection, rows: sa.Executable, wanted: Sequence[Sequence[str]], tick: Callable[[], object] = bool
) -> list[str | None]:
    """For each column, the first of its wanted types that all its values fit."""
    left = [list(types) for types in wanted]
    if any(left):
        with db.execute(rows) as result:
            for part in result.partitions(10_000):
                tick()
                for types, values in zip(left, zip(*part, strict=True), strict=True):
                    types[:] = [type_ for type_ in types if _all_fit(type_, values)]
    return [next(iter(types), None) for types in left]


def _all_fit(type_: str, values: Sequence[Any]) -> bool:
    if type_ in _CLASSES:
        return set(map(type, values)) <= {type(None), *_CLASSES[type_]}
    return all(value is None or _fits(type_, value) for value in values)


def _fits(type_: str, value: Any) -> bool:
    if type_ in _MOMENTS:
        return isinstance(value, str) and bool(_MOMENTS[type_].fullmatch(value))
    return type(value) is int and value in (0, 1) if type_ == "boolean" else type(value) in _CLASSES[type_]


def _stated_as(type_: str | None, value: Any) -> Stated:
    if type_ and _fits(type_, value):
        return kind_of(type_), stated(bool(value) if type_ == "boolean" else value)[1]
    if isinstance(value, float):  # it may stand beside whole numbers
        return "numeric", repr(value)
    return (QUOTED, value) if isinstance(value, str) and _ISO.fullmatch(value) else stated(value)


def _declarations(db: sa.Connection, relation: Relation) -> list[tuple[str, str]]:
    """Each column's name and type. Python's driver does not give a query's, but those of a temporary view."""
    query = str(relation.select().compile(db)) if relation.table else relation.sql
    found: list[Any] = []
    db.exec_driver_sql("pragma query_only = off")  # the file itself is still open for reading only
    with suppress(exc.DBAPIError):  # running the query will say what is wrong with it
        db.exec_driver_sql(f"create temp view intakt_pulled as {query}")
        found += db.exec_driver_sql("select name, type from pragma_table_info('intakt_pulled', 'temp')")
    db.exec_driver_sql("drop view if exists temp.intakt_pulled")
    db.exec_driver_sql("pragma query_only = on")
    return found


def _connect(path: Path, *, snapshot: bool) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=LOCK_SECONDS)
    if snapshot and db.execute("pragma journal_mode").fetchone() != ("wal",):
        # Here a reader keeps every writer from committing, so it stays only for as long as copying the pages takes.
        with closing(db) as original:
            original.execute("begin").execute("select 1 from sqlite_master")  # or the copy would wait for ever
            original.backup(db := sqlite3.connect(""))
    db.execute("pragma query_only = on")
    db.text_factory = partial(bytes.decode, errors="surrogateescape")  # so that broken text is a skip
    return db

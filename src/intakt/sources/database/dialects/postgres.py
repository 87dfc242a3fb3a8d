"""PostgreSQL, through psycopg."""

from contextlib import suppress
from functools import partial
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types import TypeInfo
from psycopg.types.array import register_array

from intakt.db.statements import Statements
from intakt.schema.objects import Typed
from intakt.schema.types import own_type
from intakt.sources.database.dialects.base import FETCHED_ROWS, Column, Dialect, Kept, Rows, declared
from intakt.sources.database.relation import Relation
from intakt.sources.database.values import Json, Real

SQL = Statements(__file__)
# A server that vanishes without a word must not leave a pull waiting for ever.
DEFAULTS = {
    "connect_timeout": "10", "keepalives_idle": "60", "application_name": "intakt source", "client_encoding": "utf8",
}  # fmt: skip
_EXACT_IN_PSYCOPG = {"bool", "bytea", "float8", "int2", "int4", "int8", "numeric", "oid", "uuid"}
_BEYOND_PYTHON = ("date", "time", "timestamp", "timestamptz")
_MAKERS: dict[str, Any] = {"float4": Real, "json": Json, "jsonb": Json, "interval": partial(Typed, "interval")}
_UNKNOWN_TYPE = 0


class Postgres(Dialect):
    def engine_settings(self, url: sa.URL, *, snapshot: bool) -> tuple[sa.URL, dict[str, Any]]:
        return url.set(drivername="postgresql+psycopg", query={**DEFAULTS, **url.query}), {}

    def begin(self, db: sa.Connection, *, snapshot: bool) -> None:
        level = "REPEATABLE READ" if snapshot else "READ COMMITTED"
        db.execution_options(isolation_level=level, postgresql_readonly=True)
        db.exec_driver_sql(SQL.compose("styles").as_string())
        _load_exactly(_driver(db).adapters)

    def columns(self, db: sa.Connection, relation: Relation, kept: Kept) -> list[Column]:
        raw = _driver(db)
        described = raw.execute(*_compiled(db, relation.select().where(sa.false())))
        assert described.pgresult
        columns = []
        for number, column in enumerate(described.description or ()):
            facts = {"type": column.type_code, "modifier": described.pgresult.fmod(number)}
            exact, base, element, delimiter = SQL.run(raw, "type", **facts).fetchall()[0]
            if element and not psycopg.postgres.types.get(column.type_code) and kept(column.name) != "text":
                register_array(TypeInfo(base, element, column.type_code, delimiter=delimiter), raw)
            type_ = "jsonb" if element else "bigint" if base == "oid" else own_type(exact) or own_type(base) or "text"
            columns.append(declared(column.name, type_, kept))
        return columns

    def rows(self, db: sa.Connection, statement: sa.Executable) -> tuple[list[str], Rows]:
        raw = _driver(db)
        cursor = raw.cursor(name="pulled")
        cursor.itersize = FETCHED_ROWS
        names = [column.name for column in cursor.execute(*_compiled(db, statement)).description or ()]
        if raw.info.parameter_status("server_encoding") == "SQL_ASCII" and raw.info.encoding == "utf-8":
            SQL.run(raw, "unchecked_text")
        return names, _all_of(cursor)

    def open_transactions(self, db: sa.Connection) -> set[str] | None:
        raw = _driver(db)
        with suppress(psycopg.ProgrammingError, psycopg.NotSupportedError), raw.transaction():
            if not SQL.value(raw, "is_standby"):
                return {name for (name,) in SQL.run(raw, "open_transactions")}
        return None


def _driver(db: sa.Connection) -> Any:
    return db.connection.driver_connection


def _compiled(db: sa.Connection, statement: Any) -> tuple[str, dict[str, Any]]:
    compiled = statement.compile(db)
    return str(compiled), compiled.params


def _all_of(cursor: psycopg.ServerCursor[Any]) -> Rows:
    with cursor:
        yield from cursor


def _load_exactly(adapters: Any) -> None:
    """psycopg's own way turns a month into 30 days and JSON's numbers into floats, and fails on `infinity`."""
    adapters.register_loader(_UNKNOWN_TYPE, _TextLoader)
    for type_ in psycopg.postgres.types:
        if type_.name in _BEYOND_PYTHON:
            adapters.register_loader(type_.oid, _MomentLoader)
        elif type_.name not in _EXACT_IN_PSYCOPG:
            adapters.register_loader(type_.oid, _TextLoader)


class _TextLoader(Loader):
    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        encoding = self.connection.info.encoding if self.connection else "ascii"
        self._encoding = "utf-8" if encoding == "ascii" else encoding
        self._make = _MAKERS.get(type_.name, str) if (type_ := psycopg.postgres.types.get(oid)) else str

    def load(self, data: Buffer) -> Any:
        return self._make(str(data, self._encoding, "surrogateescape"))  # so that broken text is a skip


class _MomentLoader(Loader):
    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual: Any = psycopg.adapters.get_loader(oid, self.format)
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return Typed(psycopg.postgres.types[self.oid].name, bytes(data).decode())

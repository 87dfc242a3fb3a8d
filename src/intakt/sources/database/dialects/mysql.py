"""MySQL and MariaDB, through PyMySQL."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from pymysql.constants import ER, FIELD_TYPE, FLAG
from sqlalchemy import exc

from intakt.formats.typed_rows import one_real
from intakt.schema.types import own_type
from intakt.sources.database.dialects.base import Column, Dialect, Kept, declared
from intakt.sources.database.relation import Relation
from intakt.sources.database.values import Stated

DEFAULTS = {"connect_timeout": "10", "read_timeout": "3600"}
ZERO_TIME = "0000-00-00 00:00:00"
_BINARY = 63
_NO_LIMIT = 2**64 - 1
_EPOCH = datetime.fromtimestamp(0, UTC)
_WHOLE = {  # signed, and unsigned
    FIELD_TYPE.TINY: ("smallint", "smallint"),
    FIELD_TYPE.YEAR: ("smallint", "smallint"),
    FIELD_TYPE.SHORT: ("smallint", "integer"),
    FIELD_TYPE.INT24: ("integer", "integer"),
    FIELD_TYPE.LONG: ("integer", "bigint"),
    FIELD_TYPE.LONGLONG: ("bigint", "numeric(20,0)"),
}
_OTHERS = {
    FIELD_TYPE.FLOAT: "real",
    FIELD_TYPE.DOUBLE: "double precision",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.DATETIME: "timestamp",
    FIELD_TYPE.TIMESTAMP: "timestamptz",
    FIELD_TYPE.TIME: "interval",  # it runs from -838 to 838 hours
    FIELD_TYPE.JSON: "jsonb",
    FIELD_TYPE.NULL: None,
}
_OPEN_TRANSACTIONS = """select concat(trx_mysql_thread_id, ' ', unix_timestamp(trx_started))
                        from information_schema.innodb_trx where trx_mysql_thread_id <> connection_id()"""


class MySql(Dialect):
    def engine_settings(self, url: sa.URL, *, snapshot: bool) -> tuple[sa.URL, dict[str, Any]]:
        return url.set(drivername="mysql+pymysql", query={**DEFAULTS, **url.query, "charset": "utf8mb4"}), {}

    def begin(self, db: sa.Connection, *, snapshot: bool) -> None:
        level = "repeatable read" if snapshot else "read committed"
        db.exec_driver_sql(f"set session transaction isolation level {level}, read only")
        # A server's own limit on rows would cut a table short without a word.
        db.exec_driver_sql(f"set session sql_select_limit = {_NO_LIMIT}, net_write_timeout = 3600")
        db.exec_driver_sql("start transaction with consistent snapshot" if snapshot else "start transaction")

    def columns(self, db: sa.Connection, relation: Relation, kept: Kept) -> list[Column]:
        fields = fields_of(db, relation.whole())
        listed = list_columns(db, relation) if relation.table else {}
        return [column_of(field, listed.get(field.name), kept) for field in fields]

    def open_transactions(self, db: sa.Connection) -> set[str] | None:
        try:
            return set(db.exec_driver_sql(_OPEN_TRANSACTIONS).scalars())
        except exc.DBAPIError as error:
            if error.orig and error.orig.args[0] == ER.SPECIFIC_ACCESS_DENIED_ERROR:
                return None
            raise


def fields_of(db: sa.Connection, statement: sa.Executable) -> list[Any]:
    """The driver's own account of each column, since its `description` lacks the sign and the character set."""
    db.exec_driver_sql("set session sql_select_limit = 0")
    with db.execute(statement) as result:
        cursor: Any = result.cursor
        fields: list[Any] = cursor._result.fields
    db.exec_driver_sql(f"set session sql_select_limit = {_NO_LIMIT}")
    return fields


def list_columns(db: sa.Connection, relation: Relation) -> dict[str, str]:
    """The name of each column's type, invisible columns too."""
    query = """select column_name, data_type from information_schema.columns
               where table_schema = coalesce(%s, database()) and table_name = %s order by ordinal_position"""
    return {row[0]: row[1] for row in db.exec_driver_sql(query, (relation.schema, relation.table))}


def column_of(field: Any, type_name: str | None, kept: Kept) -> Column:
    type_ = "uuid" if type_name == "uuid" else _type(field)
    column = declared(field.name, type_, kept)
    if type_ == "real":  # the server prints only six digits of it
        return column._replace(state=lambda value: ("real", one_real(value)), fetched_as="{} + 0e0")
    if column.type == "timestamptz":  # the server would print it in its own zone, where one hour a year comes twice
        return column._replace(state=_instant, fetched_as="if({0} = 0, 0, unix_timestamp({0}))")
    if column.type and field.type_code == FIELD_TYPE.BIT:
        return column._replace(fetched_as="{} + 0")
    return column


def _type(field: Any) -> str | None:
    is_unsigned = bool(field.flags & FLAG.UNSIGNED)
    if field.type_code in _WHOLE:
        return _WHOLE[field.type_code][is_unsigned]
    if field.type_code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        digits = field.length - bool(field.scale) - (not is_unsigned)  # the length counts the point and the sign
        return own_type(f"numeric({digits},{field.scale})") or "numeric"
    if field.type_code == FIELD_TYPE.BIT:
        return "smallint" if field.length < 16 else "bigint" if field.length < 64 else "numeric(20,0)"
    return _OTHERS.get(field.type_code, "bytea" if field.charsetnr == _BINARY else "text")


def _instant(seconds: Decimal | int) -> Stated:
    moment = _EPOCH + timedelta(microseconds=int(seconds * 1_000_000))
    return "timestamptz", moment.isoformat() if seconds else ZERO_TIME

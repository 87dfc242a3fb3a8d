"""Captures the tables of a MySQL or MariaDB database."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from pymysql.constants import ER
from sqlalchemy import exc

from intakt.errors import UsageError
from intakt.formats.replica.file import Column, Table
from intakt.schema.types import MOMENTS
from intakt.sources.database.connection import Link
from intakt.sources.database.dialects import base, mysql
from intakt.sources.database.pull import fetched_columns
from intakt.sources.database.relation import Relation
from intakt.sources.replica.known import Known, given_names
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.polled.rows import Spell, lines_of
from intakt.sources.replica.polled.spelling import speller
from intakt.sources.replica.settings import ReplicaSettings, table_names

_TABLES = """select t.table_name, t.table_type, e.transactions from information_schema.tables t
             left join information_schema.engines e on e.engine = t.engine where t.table_schema = database()"""
_WITH_ROWS = ("BASE TABLE", "SYSTEM VERSIONED")


class _NoSuchDayError(Exception):
    """The argument is a column that has a date such as 1950-00-00."""


def capture(source: ReplicaSettings, link: Link, result: Capture) -> None:
    with link.transaction() as db:
        if not (schema := db.exec_driver_sql("select database()").scalar()):
            raise UsageError("`url` names no database. End it with one, as in mysql://reader@host/shop.")
        every = sorted(tuple(row) for row in db.exec_driver_sql(_TABLES))
        excluded = (name.rpartition(".")[2] for name in source.exclude_tables)
        present = [*(row[0] for row in every), *(name for name in excluded if _is_hidden(db, name))]
        source.refuse_idle_table_exclusions([(schema, name) for name in present])
        listed = [row for row in every if source.takes_table(schema, row[0])]
        columns = {name: mysql.list_columns(db, Relation(name)) for name, kind, _ in listed if kind in _WITH_ROWS}
        source.refuse_idle_exclusions((schema, name, each) for name in columns for each in columns[name])
        names = table_names([(schema, name) for name in columns], schema, given_names(result.before))
        for known in result.before.values():
            if source.takes_table(schema, known.name):
                _refuse_if_hidden(db, source, known, columns.get(known.name))
        # Each table is touched before any is read. That locks its definition, so that none is swapped meanwhile.
        plans = [
            (name, *_described(db, source, schema, name, columns[name]))
            for name in columns
            if result.wants(names[schema, name])
        ]
        for name, described, key in plans:
            if described:
                bare = Known(schema, name, Table(names[schema, name], (), key), tuple(columns[name]))
                _capture_table(db, bare, described, result)
    if others := [name for name, _, _ in listed if name not in columns]:
        result.remarks.append(f"views and sequences are not replicated: {', '.join(others)}.")
    if loose := [name for name, _, transactions in listed if name in columns and transactions != "YES"]:
        result.remarks.append(
            f"these tables have no transactions, so they may be newer than a poll's snapshot: {', '.join(loose)}."
        )


def _refuse_if_hidden(db: sa.Connection, source: ReplicaSettings, known: Known, listed: Collection[str] | None) -> None:
    """The catalog leaves out what the account may not read, and that must not pass for dropped."""
    if listed is None and _is_hidden(db, known.name):
        raise UsageError(
            f"the account may no longer read {known.name}. Grant it SELECT, or leave it out with `exclude_tables`."
        )
    for column in source.chosen_columns(known.schema, known.name, known.listed, ()) if listed else ():
        if listed and column not in listed and _is_hidden(db, known.name, column):
            raise UsageError(f"the account may no longer read {known.name}.{column}. Grant it SELECT, or leave it out.")


def _is_hidden(db: sa.Connection, table: str, column: str | None = None) -> bool:
    wanted: sa.ColumnClause[Any] = sa.column(sa.quoted_name(column, True)) if column else sa.literal_column("1")
    try:
        db.execute(Relation.quoted(table).select([wanted]).where(sa.false()))
    except exc.DBAPIError as error:
        if error.orig and error.orig.args[0] in (ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR):
            return True
        if not error.orig or error.orig.args[0] not in (ER.NO_SUCH_TABLE, ER.BAD_FIELD_ERROR, ER.WRONG_TABLE_NAME):
            raise
    return False


def _described(
    db: sa.Connection, source: ReplicaSettings, schema: str, table: str, types: dict[str, str]
) -> tuple[list[base.Column], tuple[str, ...]]:
    key = _key(db, table, types)
    if not (chosen := source.chosen_columns(schema, table, list(types), key)):
        return [], key
    fields = mysql.fields_of(
        db, Relation.quoted(table).select([sa.column(sa.quoted_name(name, True)) for name in chosen])
    )
    return [mysql.column_of(field, types[field.name], lambda _: None) for field in fields], key


def _key(db: sa.Connection, table: str, columns: dict[str, str]) -> tuple[str, ...]:
    """The primary key or else, as in the server itself, the first unique index that allows no NULL."""
    indexes: dict[str, list[Any]] = {}
    quoted = db.dialect.identifier_preparer.quote_identifier(table)
    for part in db.exec_driver_sql(f"show index from {quoted}", ()).mappings():
        indexes.setdefault(part["Key_name"], []).append(part)
    for parts in indexes.values():
        # A system-versioned table's keys end in a hidden column, which is the same in all current rows.
        parts = [part for part in parts if part["Column_name"] in columns or part["Column_name"] != "row_end"]
        if all(not int(part["Non_unique"]) and not part["Null"] and part["Column_name"] in columns for part in parts):
            return tuple(part["Column_name"] for part in parts)
    return ()


def _capture_table(db: sa.Connection, bare: Known, columns: Sequence[base.Column], result: Capture) -> None:
    """A column with a day that does not exist is text, which loses nothing. The table is then read once more."""
    name, key = bare.table.name, bare.table.key
    before = result.before[name].fallbacks if name in result.before else {}
    declared = {each.name: "json" if each.type == "jsonb" else each.type or "text" for each in columns}
    fallbacks = {column: type_ for column, type_ in declared.items() if before.get(column) == type_}
    statement = Relation.quoted(bare.name).select(fetched_columns(db, columns, always=True))
    while True:
        types = declared | dict.fromkeys(fallbacks, "text")
        table = Table(name, tuple(Column(*each) for each in types.items()), key)
        spells, problems = [_spell(each, types[each.name], is_key=each.name in key) for each in columns], list[str]()
        try:
            with db.execute(statement, execution_options={"yield_per": base.FETCHED_ROWS}) as rows:
                result.add(
                    Known(bare.schema, bare.name, table, bare.listed, fallbacks),
                    lines_of(table, iter(rows), spells, problems),
                )
        except _NoSuchDayError as error:
            fallbacks[error.args[0]] = declared[error.args[0]]
        else:
            break
    result.problems |= {name: problems} if problems else {}
    if fallbacks:
        result.remarks.append(
            f"these columns of {name} have had days that do not exist, so they are text: {', '.join(fallbacks)}."
        )


def _spell(column: base.Column, type_: str, *, is_key: bool) -> Spell:
    spell = speller(type_)

    def decoded(value: Any) -> Any:
        return column.state(value)[1] if column.fetched_as else value

    if type_ not in MOMENTS:
        return (lambda value: spell(decoded(value))) if column.fetched_as else spell

    def moment(value: Any) -> str | None:
        value = decoded(value)
        if isinstance(value, str) and not value.strip("0-:. "):  # the zero date stands for none, but a key needs one
            return "-infinity" if is_key else None
        try:
            return spell(value)
        except ValueError:
            raise _NoSuchDayError(column.name) from None

    return moment

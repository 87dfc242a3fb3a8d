"""Captures the tables of an SQLite file."""

import sqlalchemy as sa

from intakt.formats.replica.file import Column, Table
from intakt.sources.database.connection import Link
from intakt.sources.database.dialects.sqlite import candidates, first_fitting
from intakt.sources.database.relation import Relation
from intakt.sources.replica.known import Known, given_names
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.polled.rows import lines_of
from intakt.sources.replica.polled.spelling import speller
from intakt.sources.replica.settings import ReplicaSettings, table_names

SCHEMA = "main"
_TABLES = "select name, type from pragma_table_list where schema = 'main' and name not glob 'sqlite_*' order by name"
_COLUMNS = "select name, type, pk from pragma_table_xinfo(?) order by cid"
_LAST_RESORTS = ("bigint", "numeric", "text", "bytea")
"""For values that do not fit their column's declared type. Any other mixture is text too."""


def capture(source: ReplicaSettings, link: Link, result: Capture) -> None:
    with link.transaction() as db:
        every = db.exec_driver_sql(_TABLES).all()
        source.refuse_idle_table_exclusions([(SCHEMA, name) for name, _ in every])
        listed = {name: kind for name, kind in every if source.takes_table(SCHEMA, name)}
        columns = {name: db.exec_driver_sql(_COLUMNS, (name,)).all() for name in listed if listed[name] == "table"}
        source.refuse_idle_exclusions((SCHEMA, name, each.name) for name in columns for each in columns[name])
        for (_, name), delivered in table_names(
            [(SCHEMA, name) for name in columns], SCHEMA, given_names(result.before)
        ).items():
            key = [each.name for each in sorted(columns[name], key=lambda each: each.pk) if each.pk]
            names = tuple(each.name for each in columns[name])
            chosen = source.chosen_columns(SCHEMA, name, names, key)
            if chosen and result.wants(delivered):
                declared = {each.name: each.type for each in columns[name] if each.name in chosen}
                _capture_table(db, Known(SCHEMA, name, Table(delivered, (), tuple(key)), names), declared, result)
    if others := [name for name, kind in listed.items() if kind in ("view", "virtual")]:
        result.remarks.append(f"views and virtual tables are not replicated: {', '.join(others)}.")


def _capture_table(db: sa.Connection, bare: Known, declared: dict[str, str], result: Capture) -> None:
    name, key, before = bare.table.name, bare.table.key, result.before.get(bare.table.name)
    earlier = {
        column.name: column.type
        for column in (before.table.columns if before else ())
        if before and column.name in before.fallbacks and before.fallbacks[column.name] == declared.get(column.name)
    }
    statement = Relation.quoted(bare.name).select([sa.column(sa.quoted_name(each, True)) for each in declared])
    usual = {column: [*candidates(declaration), *_LAST_RESORTS] for column, declaration in declared.items()}
    wanted = usual | {each: [] if type_ == "text" else [type_, *usual[each]] for each, type_ in earlier.items()}
    fitting = first_fitting(db, statement, list(wanted.values()), result.tick)
    types = {column: type_ or "text" for column, type_ in zip(declared, fitting, strict=True)}
    if key and not _is_key(db, bare.name, {column: types[column] for column in key}):
        key = ()
        result.remarks.append(
            f"the primary key of {name} has NULLs or values that look alike, so its dataset has none."
        )
    fallbacks = {column: declared[column] for column in declared if types[column] != usual[column][0]}
    table, problems = Table(name, tuple(Column(*each) for each in types.items()), key), list[str]()
    with db.execute(statement) as rows:
        lines = lines_of(table, iter(rows), [speller(type_) for type_ in types.values()], problems)
        result.add(Known(SCHEMA, bare.name, table, bare.listed, fallbacks), lines)
    result.problems |= {name: problems} if problems else {}


def _is_key(db: sa.Connection, table: str, types: dict[str, str]) -> bool:
    """SQLite lets a primary key be NULL, and keeps 1 apart from '1', and a time apart from its other spellings."""
    quote, driver = db.dialect.identifier_preparer.quote_identifier, db.connection.driver_connection
    assert driver
    nulls = " or ".join(f"{quote(column)} is null" for column in types)
    if db.exec_driver_sql(f"select 1 from {quote(table)} where {nulls} limit 1").first():
        return False
    if set(types.values()) <= {"bigint", "bytea", "date"}:
        return True
    spells = {type_: speller(type_) for type_ in types.values()}
    driver.create_function("intakt_spelled", 2, lambda type_, value: spells[type_](value))
    spelled = ", ".join(
        f"iif(typeof({quote(column)}) = 'text' and '{type_}' = 'text', {quote(column)} collate binary, "
        f"intakt_spelled('{type_}', {quote(column)}))"
        for column, type_ in types.items()
    )
    twice = f"select 1 from {quote(table)} group by {spelled} having count(*) > 1 limit 1"
    return not db.exec_driver_sql(twice).first()
